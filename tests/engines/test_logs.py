"""Logs as servers write them and people save them, replayed on a stand-in for a thinking model."""

import json
import math

import pytest

import lab
from lab.engines.logs import Log, LogReplay
from tests.support.thinking import Thinker

QUESTION = {"role": "user", "content": "Well?"}
THINKING = {"messages": [QUESTION]}
ASKED = THINKING | {"chat_template_kwargs": {"enable_thinking": False}}
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
WRITTEN_CALL = '<tool_call>\n{"name": "f", "arguments": {"a":1}}\n</tool_call>'


def replayed(response, request=ASKED, engine=None, model=None):
    texts = (one if isinstance(one, str) else json.dumps(one) for one in (request, response))
    replay = LogReplay(model or Thinker(), Log(*texts, engine))
    list(replay.steps())
    return replay.run, replay.report()


def chat(reason="stop", logprobs=None, **message):
    choice = {"finish_reason": reason, "message": {"role": "assistant", **message}, "logprobs": logprobs}
    return {"choices": [choice]}


def delta(index=0, **fields):
    return {"choices": [{"index": index, "delta": fields}]}


def stream(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


YES = stream(*(delta(content=letter) for letter in "yes"))


@pytest.mark.parametrize(
    "response",
    [
        chat("length", content="", reasoning_content="Wait, no yes" * 9),
        chat("length", content=None, reasoning="Wait, no yes" * 9, reasoning_content="Wait, no yes" * 9),
        stream(*[delta(reasoning_content="Wait, no yes")] * 9),
        {"message": {"content": "", "thinking": "Wait, no yes" * 9}, "created_at": "", "done": True},
    ],
    ids=["llama-server", "vLLM", "stream", "Ollama"],
)
def test_a_loop_in_reasoning_that_left_no_content(response):
    run, report = replayed(response, THINKING)
    assert (run.reasoning, run.answer) == ("Wait, no yes" * 9, "")
    assert (report.diagnosis.span, report.diagnosis.repeats) == ("Wait, no yes", 9)


@pytest.mark.parametrize(
    ("request_", "message", "text"),
    [
        (THINKING, {"reasoning_content": "Hm.", "content": "No."}, "Hm.\n</think>\n\nNo."),
        (THINKING, {"reasoning_content": "Hm.\n", "content": "\n\nNo."}, "Hm.\n</think>\n\nNo."),
        (THINKING, {"content": "Hm.</think>No."}, "Hm.</think>No."),
        ({"prompt": "Q:"}, {"reasoning_content": "Hm.", "content": "No."}, "<think>\nHm.\n</think>\n\nNo."),
        (ASKED, {"content": None, "tool_calls": [CALL]}, WRITTEN_CALL),
        (ASKED, {"content": "So:", "tool_calls": [CALL] * 2}, f"So:\n{WRITTEN_CALL}\n{WRITTEN_CALL}"),
        (THINKING, {"reasoning_content": "Hm.", "tool_calls": [CALL]}, f"Hm.\n</think>\n\n{WRITTEN_CALL}"),
    ],
)
def test_all_that_the_model_wrote_is_replayed(request_, message, text):
    assert replayed(chat(**message), request_)[0].text == text


def test_a_call_that_is_streamed_in_pieces():
    pieces = [{"name": "f", "arguments": ""}, {"arguments": '{"a"'}, {"arguments": ":1}"}]
    chunks = (delta(tool_calls=[{"index": 0, "function": piece}]) for piece in pieces)
    assert replayed(stream(*chunks))[0].text == WRITTEN_CALL


@pytest.mark.parametrize(
    ("engine", "fields", "is_continued"),
    [
        ("llama-server", {}, True),
        ("ollama", {}, True),
        ("vllm", {}, False),
        ("vllm", {"continue_final_message": True, "add_generation_prompt": False}, True),
        ("llama-cpp-python", {}, False),
    ],
)
def test_a_last_message_of_the_assistants_is_continued_where_the_engine_does(engine, fields, is_continued):
    request = {"messages": [QUESTION, {"role": "assistant", "content": "It is"}], **fields}
    run, _ = replayed(chat(content=" so."), request, engine)
    assert run.prompt_text.endswith("It is") == is_continued
    assert run.text == " so."


def test_a_response_that_repeats_what_it_continues():
    request = {"messages": [QUESTION, {"role": "assistant", "content": "ha"}]}
    for tokens, text in [(3, "ha"), (5, "haha")]:
        assert (
            replayed(chat(content="haha") | {"usage": {"completion_tokens": tokens}}, request)[0].text == text
        )
    assert replayed({"choices": [{"text": "Q: A"}]}, {"prompt": "Q:", "echo": True})[0].text == " A"


@pytest.mark.parametrize(
    ("response", "asked"),
    [
        (stream(delta(1, content="n"), delta(content="y"), delta(1, content="o"), delta(content="es")), {}),
        (stream(delta(content="yes"), delta(1, content="no")), {"n": 2}),
        ({"choices": [{"index": 1, "text": "no"}, {"index": 0, "text": "yes"}]}, {}),
        ([{"index": 0, "content": "yes", "stop": True}, {"index": 1, "content": "no", "stop": True}], {}),
    ],
)
def test_of_two_texts_the_first_is_replayed(response, asked):
    run, report = replayed(response, ASKED | asked)
    assert run.text == "yes"
    assert "The response has 2 texts, and this is the first." in report.notes


def test_an_index_that_counts_upwards_is_one_text():
    assert replayed(stream(*(delta(index, content=one) for index, one in enumerate("yes"))))[0].text == "yes"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + YES.replace("\n", "\r\n"),
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + YES,
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\nserver: a\r\n\r\n" + YES,
        "* Connected\n> POST / HTTP/1.1\n>\n} [80 bytes data]\n< HTTP/1.1 200 OK\n<\n" + YES + "* Closing",
        YES.replace("data: [DONE]\n\n", "").replace("data: ", ""),
        json.dumps(chat(content="yes"), indent=2),
    ],
    ids=["Windows", "curl -i", "two heads", "curl -v", "JSON lines", "indented"],
)
def test_as_people_save_it(saved):
    assert replayed(saved)[0].text == "yes"


@pytest.mark.parametrize(
    "request_",
    [
        f"curl localhost:8080/v1/chat/completions \\\n  -d '{json.dumps(THINKING)}'",
        f"client.chat.completions.create(model='m', messages=[{QUESTION}])",
        json.dumps(THINKING)[:-1] + ",}",
        f"```json\n{json.dumps(THINKING)}\n```\n",
    ],
    ids=["curl", "Python", "trailing comma", "Markdown"],
)
def test_a_request_as_people_paste_it(request_):
    assert replayed(YES, request_)[0].prompt_text == replayed(YES, THINKING)[0].prompt_text


def test_a_stream_that_is_cut_anywhere_is_read_up_to_there():
    for length in range(YES.index("\n"), len(YES)):
        log = Log(json.dumps(ASKED), YES[:length])
        assert log.response.content == "yes"[: YES[:length].count("}]}")]
    assert "cut off in line 5" in replayed(YES[: YES.rindex("delta")])[1].notes[0]


def test_a_stream_whose_start_is_lost_is_refused():
    with pytest.raises(lab.PromptError, match="Line 1 of the response is neither JSON nor"):
        replayed(YES[20:])


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (json.dumps(chat(content="yes"))[:50], "cut off in the middle"),
        (YES[:30], "cut off in the middle"),
        ('{"content": "yes",,\n"stop": true}', "line 1, column 19"),
        ('{"content": "yes", "stop": tr', "cut off in the middle"),
        ('{"content": "yes",}', "not valid JSON at line 1"),
        ("HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", "502 Bad Gateway"),
        ('{"error": {"code": 400, "message": "Too long"}}', "with an error.*Too long"),
        ("It is so.", "use lab.replay"),
        ("", "has no tokens"),
        ('{"object": "response", "output": []}', "Responses API"),
    ],
)
def test_the_cause_is_named(response, words):
    with pytest.raises(lab.PromptError, match=words):
        replayed(response)


def test_an_error_in_mid_stream_leaves_the_text_so_far():
    run, report = replayed(stream(delta(content="ye"), {"error": {"message": "Out of memory"}}))
    assert run.text == "ye"
    assert "Out of memory" in report.notes[0]


SCHEMA = {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["b"]}
FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA | {"type": "object"}}}}


@pytest.mark.parametrize(
    ("text", "marked"),
    [('{"b": 1}', []), ('{"b": 1}\n', ["\n"]), ('{"b": 1, "a": 2}', [","]), ('{"b": 1} No.', [" ", "N"])],
)
def test_the_replay_goes_on_where_our_grammar_differs(text, marked):
    run, report = replayed(chat(content=text), ASKED | FORMAT)
    assert run.text == text
    assert [run.model.token_bytes(run.tokens[one.position]).decode() for one in report.differences] == marked
    assert "did end" in report.diagnosis.summary or "must stop" in report.diagnosis.summary


def test_a_schema_holds_only_the_answer():
    run, report = replayed(chat(reasoning_content="Hm.", content='{"b": 1}'), THINKING | FORMAT)
    assert (run.parsed, report.differences) == ({"b": 1}, ())


def test_token_ids_are_used_where_the_log_has_them():
    model = Thinker()
    spelled = [model.id(letter) for letter in "Wait"]
    for response in [
        {"content": "Wait", "tokens": spelled},
        {"choices": [{"text": "Wait", "token_ids": spelled}]},
        chat("length", {"content": [{"token": f"token_id:{one}"} for one in spelled]}, content="Wait"),
        chat("length", {"content": [{"token": letter} for letter in "Wait"]}, content="Wait"),
    ]:
        assert replayed(response)[0].tokens == spelled
    run, report = replayed({"content": "Wait"})
    assert run.tokens == [model.id("Wait")]
    assert "tokenised again" in report.notes[0]


@pytest.mark.parametrize("ids", [[9000, 9001], [5, 6]])
def test_ids_of_another_model_are_named_and_not_used(ids):
    run, report = replayed({"content": "ab", "tokens": ids})
    assert run.text == "ab"
    assert any("not the model that was served" in note for note in report.notes)


def logprobs_of(text, model):
    return [-step.surprise * math.log(2) for step in lab.replay(model, "Q:", text).steps]


def scored(text, logprobs):
    entries = [{"token": token, "logprob": one} for token, one in zip(text, logprobs, strict=True)]
    return chat("length", {"content": entries}, content=text)


@pytest.mark.parametrize(("error", "verdict"), [(0.01, "match"), (0.6, "close"), (3, "differ")])
def test_how_well_the_log_probabilities_agree(error, verdict):
    ours = logprobs_of("abc", Thinker())
    found = replayed(scored("abc", [ours[0], ours[1] - error, ours[2] + 2 * error]))[1].agreement
    assert (found.tokens, found.position, found.verdict) == (3, 2, verdict)
    assert (found.mean, found.largest) == pytest.approx((error, 2 * error))


def test_a_long_run_of_sure_tokens_does_not_hide_a_difference():
    """In a loop any model is sure of each token, whatever its template."""
    text = "a" * 200
    response = scored(text, [-3, -3, -3, *logprobs_of(text, Thinker(text))[3:]])
    assert replayed(response, model=Thinker(text))[1].agreement.verdict == "differ"


def test_a_prompt_of_another_length_is_named():
    (*_, note) = replayed(chat(content="a") | {"usage": {"prompt_tokens": 3}})[1].notes
    assert "prompt had 3 tokens" in note


def test_the_engine_is_told_from_the_response():
    request = {"model": "m", "prompt": "Well?", "think": False, "options": {"top_k": 3}}
    run, _ = replayed({"created_at": "2026-01-02T03:04:05.678Z", "response": "No.", "done": True}, request)
    assert run.prompt_text == replayed(chat(content="No."))[0].prompt_text
    assert str(run.chain) == "TopK(3) | TopP(0.9) | Temperature(0.8)"


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"prompt": "a", "images": ["…"]}, "holds an image"),
        ({"prompt": "a", "suffix": "b"}, "fill in the middle"),
        ({"prompt": "a" * 4000}, "context"),
        ({"model": "m"}, "neither messages nor a prompt"),
    ],
)
def test_a_request_that_cannot_be_replayed(request_, words):
    with pytest.raises(lab.PromptError, match=words):
        replayed({"content": "a"}, request_)
