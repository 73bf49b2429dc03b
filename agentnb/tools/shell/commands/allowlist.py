"""The commands that run with no sandbox and no approval. An option that is not listed is not."""

import re
from collections.abc import Sequence

_GIT_READS = (
    r"-[0-9]+|-[abprsuvw]+|-[nULSG].*|--|--(stat|shortstat|numstat|name-only|name-status|cached"
    r"|staged|oneline|graph|all|decorate|short|porcelain|no-color|abbrev-ref|show-toplevel"
    r"|show-current|others|(format|pretty|since|author|grep|max-count)=.*)"
)
_READS = {
    **dict.fromkeys(("basename", "cd", "dirname", "false", "printf", "pwd", "sleep", "true"), ""),
    **dict.fromkeys(("cmp", "file", "md5sum", "nl", "realpath", "sha256sum", "stat", "tac"), ""),
    **dict.fromkeys(("date", "env", "id", "nproc", "printenv", "seq", "whoami"), ""),
    **dict.fromkeys(("jobs", "wait"), "-l"),
    **dict.fromkeys(("head", "tail"), r"-[nc]?[0-9]*"),
    "cat": "-[AbEnsTv]+",
    "cut": "-[bcdf].*",
    "df": "-h",
    "diff": "-[bqruwy]+",
    "du": "-[achks]+|-d[0-9]*|--max-depth=[0-9]+",
    "echo": "-.*",
    "find": r"-(i?name|i?path|type|m(ax|in)depth|size|mtime|newer|empty|not|o|a|prune|print0?)",
    "free": "-[ghm]",
    "grep": r"-[EFHIPcehilLnoqrsvwx]+|-[ABCm]?[0-9]*|--|--(include|exclude|exclude-dir|color)=.*",
    "ls": "-[1AFRSadhlrt]+",
    "nvidia-smi": "-L",
    "rg": r"-[FHSceilnotvwg]+|-[ABCm][0-9]*|--|--files|--(type|glob)(=.*)?",
    "sed": "-n",
    "sort": "-[bfghnruV]+|-[kt].*",
    "tr": "-[cds]+",
    "tree": "-[adfL]",
    "uname": "-[amrs]+",
    "uniq": "-[cdiu]+",
    "wc": "-[clmwL]+",
    "which": "-a",
    **{f"git {verb}": _GIT_READS for verb in ("status", "diff", "log", "show", "blame")},
    **{f"git {verb}": _GIT_READS for verb in ("branch", "ls-files", "rev-parse")},
}
# Any other operand of these would be a script, a file to write, a new branch or a command.
_OPERANDS = {
    **dict.fromkeys(("env", "git branch", "nvidia-smi"), ""),
    "date": r"(\+.*)?",
    "sed": r"[0-9]+(,([0-9]+|\$))?p(\n.*)*",
    "uniq": ".*",
}
_TESTS = re.compile(
    r"(pytest|python -m (pytest|unittest|doctest|py_compile)|node --test"
    r"|(npm|yarn|pnpm)( run)? test|(cargo|go|dotnet|mvn|gradle) test|make (test|check)$"
    r"|ctest|rspec)( |$)"
)
_VERSION = re.compile(
    r"(python|pip|node|npm|git|gcc|java|go|cargo) (--version|-V)"
    r"|(python -m )?pip (list|freeze|show( \w[\w.-]*)+)"
)
HARMLESS_VARIABLES = {"CI", "DEBUG", "LANG", "LC_ALL", "NO_COLOR", "PYTHONHASHSEED", "TZ"}


def only_reads(program: str, arguments: Sequence[str]) -> bool:
    if _VERSION.fullmatch(" ".join([program, *arguments])):
        return True
    if program == "git":
        verb, *arguments = [word for word in arguments if word != "--no-pager"] or [""]
        program = f"git {verb}"
    if program not in _READS:
        return False
    options = [word for word in arguments if word.startswith("-") and word != "-"]
    operands = "\n".join(word for word in arguments if word == "-" or not word.startswith("-"))
    if program in _OPERANDS and (
        any("\n" in word for word in arguments) or not re.fullmatch(_OPERANDS[program], operands)
    ):
        return False
    return all(re.fullmatch(_READS[program], option) for option in options)


def reads_whole_folders(program: str, arguments: Sequence[str]) -> bool:
    """Whether it could print what is in a secret file without naming it."""
    is_recursive = any(re.fullmatch("-[A-Za-z]*r[A-Za-z]*", word) for word in arguments)
    return program in ("rg", "diff") or (program == "grep" and is_recursive)


def runs_tests(program: str, arguments: Sequence[str]) -> bool:
    empties_a_folder = any("basetemp" in word for word in arguments)
    return bool(_TESTS.match(" ".join([program, *arguments]))) and not empties_a_folder
