"""What a model is told about a whole project."""

PLAN = (
    "Do not write the code yet. List what the program must do, as short numbered requirements. "
    'Add none that was not asked for. End with one line, "Files: ", and the few files it needs.'
)
PLAN_OPENING = "Requirements:\n1."
REQUIREMENTS = "The requirements:\n{listed}"
WRITE = "Write all of {path}, in one code block. Make it complete but short, with no comments."
# Told where a request names the library.
CONVENTIONS = {
    "flask": "Use no package that the request does not name. Give each route its methods.",
    "fastapi": "Take a body as one Pydantic model, and return plain dicts.",
    "argparse": "Give each command a subparser.",
}
PLAIN_PAGE = "Use the names that the code passes to it. Add no styles or scripts unless asked."
WRITE_PROSE = "Write {path}, in a few lines."
MEND = "{problem}\n\nSay in one sentence what the mistake is. Then {form}"
ONLY_FUNCTIONS = "give one code block with only the functions of {path} that change or are new."
WHOLE_FILE = "write all of {path} again, mended, in one code block."
ADD = "{problem}\n\nFor that, {form}"
MISSING = "These parts of the request are not done yet:\n{listed}"
LEFT_BY_RENAME = "`{old}` is now `{new}`, but the old name is still in {places}. Change it there."
ONE_TEST_EACH = (
    "Write one test for each of these requirements, with its number in the test's name, "
    "as in test_{number}_something:\n{listed}"
)
UNTESTED = "these requirements have no test of their own:"
USES = """\
Now try each of the {count} requirements once, in order, starting with no data. Write one line for
each, with real values: what is done, and what the requirement says must come out.
Write nothing else. This example is for another project:
```
{example}
```"""
USES_HEADING = "# number. what is done -> what comes out\n"
USE_EXAMPLES = {
    "web": """\
1. POST /pets {{"name": "Rex", "age": 3}} -> 201
2. GET /pets?age=3 -> 200 "Rex"
3. GET /pets/9 -> 404""",
    "program": """\
1. python {path} feed Rex 3 -> "Fed"
2. python {path} meals --pet Rex -> "3"
3. python {path} feed Rex many -> error""",
    "library": """\
1. shout("hi") -> "HI"
2. count_words("a b") -> 2
3. shout(None) -> TypeError""",
}
USE_FAILED = (
    "It is used like this:\n{session}\n"
    "In the last version, `{action}` gave: {result}\nMeet this requirement exactly: {requirement}"
)
ADVISE = "Say in one sentence what exactly to change in the code."
ADVICE = "To mend it,"
CRASHED = "The last version was wrong. It gave:\n{failure}"
HOLE = "# {name} is missing here."
WRITE_FUNCTION = "Write the missing `{name}` of {path}, in one code block, with no comments."
BROKEN = "This worked before your change. Mend it, unless the user asked for the change.\n\n{told}"
