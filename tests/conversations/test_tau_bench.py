"""tau-bench's recorded conversations, with a mock that plays back each side."""

import json

import pytest

from tests.conversations.kit import a_user, dialogue
from tests.support.mock_model import MockModel, Raw


class Recording:
    def __init__(self, messages):
        self.messages = messages
        self.starts = [index for index, message in enumerate(messages) if message["role"] == "user"]
        self.said = [messages[index]["content"] for index in self.starts]
        # Two of them end in a tool's result, at a limit on steps or a transfer, and so lack a last reply.
        self.turns = len(self.said) - ("###STOP###" in self.said[-1])

    def up_to_the_end_of(self, turn):
        messages = self.messages[: [*self.starts, None][turn]]
        return messages if messages[-1]["role"] == "assistant" else [*messages, {"role": "assistant", "content": "."}]

    def reply(self, turn):
        return self.up_to_the_end_of(turn)[-1]["content"]

    @property
    def dialogue(self):
        pairs = [[("user", self.said[n].strip()), ("assistant", self.reply(n + 1).strip())] for n in range(self.turns)]
        return [said for pair in pairs for said in pair] + [("user", text.strip()) for text in self.said[self.turns :]]

    @property
    def tools(self):
        return [call["function"]["name"] for message in self.messages for call in message.get("tool_calls") or ()]


@pytest.fixture
def recordings(real_data):
    lines = (real_data / "transcripts/openai_chat_tau_airline.jsonl").read_text().splitlines()
    return [Recording(json.loads(line)["messages"]) for line in lines]


@pytest.mark.parametrize("simulated", [True, False])
def test_they_come_out_turn_for_turn(api, recordings, simulated):
    """The agent returns its whole log in each turn, as agent frameworks do, so earlier calls must not count again."""

    def agent(request):
        recording, sent = recordings[int(request.body["case"])], request.body["messages"]
        if [(one["role"], one["content"].strip()) for one in sent] != recording.dialogue[: len(sent)]:
            return Raw(400)
        turn = (len(sent) + 1) // 2
        return Raw(200, {"reply": recording.reply(turn), "log": recording.up_to_the_end_of(turn)})

    def user(request):
        system, *messages = request.body["messages"]
        recording = recordings[int(system["content"].split("<<")[1].split(">>")[0])]
        return [*recording.said, "###STOP###"][len(messages) // 2]

    cases = [{"id": str(number), "task": one.said[0]} for number, one in enumerate(recordings)]
    with MockModel(agent) as agent_side, MockModel(user) as user_side:
        door = {
            "request": {"bodyTemplate": {"case": "{{case_id}}", "messages": "{{messages}}"}},
            "answer": "reply",
            "traceInline": {"path": "log"},
        }
        body = {
            "dataset": {"cases": cases},
            "harness": {"kind": "service", "url": agent_side.origin, "frontDoor": door},
        }
        if simulated:
            body |= a_user(user_side, "Play <<{{case_id}}>>.", maxTurns=30)
        else:
            for case, recording in zip(cases, recordings, strict=True):
                case["turns"] = recording.said[1 : recording.turns]
        results = api.run(body | {"graders": [{"id": "steps"}]})["scorecard"]["results"]

    assert len(results) == 12
    for result, recording in zip(results, recordings, strict=True):
        wanted = recording.dialogue if simulated else recording.dialogue[: 2 * recording.turns]
        assert [said for said in dialogue(result) if said[1] != "###STOP###" or said in wanted] == wanted
        assert [event["name"] for event in result["trace"] if event["kind"] == "tool_call"] == recording.tools
        assert sum(event.get("role") == "user" for event in result["trace"]) <= len(recording.said) + 1
    assert sum(result["scores"][0]["value"] for result in results) == 99
