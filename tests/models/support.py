from agentnb.cancel import CancelToken
from agentnb.events import Call, Message, ToolSpec
from agentnb.models.choose import open_model
from agentnb.models.protocol import Prompt
from agentnb.settings import Settings


def spec(name, required=(), description="Does it.", **optional):
    properties = {key: {"type": "string"} for key in required}
    properties |= {key: {"type": kind} for key, kind in optional.items()}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return ToolSpec(name=name, description=description, parameters=schema)


TOOLS = (
    spec("execute_bash", ["command"], timeout="integer"),
    spec("read_file", ["path"]),
    spec("write_file", ["path", "content"]),
    spec("edit_file", ["path", "old", "new"], all="boolean"),
    spec("list_dir", path="string"),
    spec("grep_search", ["pattern"], path="string"),
)
READ = Call(id="call_earlier", name="read_file", arguments={"path": "é.py"})
HISTORY = (
    Message(role="system", content="Be brief."),
    Message(role="user", content="Fix it."),
    Message(role="assistant", content="Looking.", thinking="Hm.", calls=(READ,)),
    Message(role="tool", content="x = 1", answers=READ),
)


class Hasty(CancelToken):
    """Sleeps no time at all, and moves its own clock instead."""

    now = 0.0

    def sleep(self, seconds):
        self.now += seconds
        self.check()

    def clock(self):
        return self.now


def prompt(text="Hello", **more):
    return Prompt(**{"messages": (Message(role="user", content=text),), **more})


def ask(model, asked=None, cancel=None, events=None):
    """The completion. What was yielded on the way is added to `events`."""
    stream = model.stream(asked or prompt(), cancel or Hasty())
    events = [] if events is None else events
    while True:
        try:
            events.append(next(stream))
        except StopIteration as end:
            return end.value


def written(events):
    return "".join(event.text for event in events if event.type == "delta" and not event.thinking)


def notices(events):
    return [event.text for event in events if event.type == "notice"]


def made(calls):
    return [(call.name, call.arguments) for call in calls]


def on_ollama(fake, **given):
    return open_model(Settings.load(**{"host": fake.url, "model": fake.model, **given}))


def groq_settings(fake, **given):
    return Settings.load(**{"groq_base_url": fake.url, "groq_api_key": fake.key, **given})


def on_openai(fake, **given):
    return open_model(Settings.load(**{"provider": "openai", "host": fake.url, **given}))
