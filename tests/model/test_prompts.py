import pytest

import lab
from lab import Chat
from lab.model.chat import ChatTemplate


def test_the_rendered_prompt_can_be_seen(model):
    chat = Chat("Name a colour", system="Be brief")
    rendered = (
        "<|im_start|>system\nBe brief<|im_end|>\n"
        "<|im_start|>user\nName a colour<|im_end|>\n<|im_start|>assistant\n"
    )
    run = lab.generate(model, chat, lab.Greedy(), max_tokens=200)
    assert model.render(chat) == run.prompt_text == rendered
    assert model.token_bytes(run.prompt_tokens[0]) == b"<|im_start|>"
    assert (run.stop_reason, "<|im_end|>" in run.text) == ("end", False)


def test_messages_and_template_arguments(toy):
    messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    assert lab.Run(toy, messages).prompt_text == "[a][b]:"
    assert lab.Run(toy, Chat(messages, system="c", template_args={"extra": "x"})).prompt_text == "[c][a][b]x:"


def test_templates_get_the_helpers_of_transformers():
    source = (
        "{% for m in messages %}\n  {%- generation %}{{ m | tojson }}{% endgeneration -%}\n"
        "  {% break %}{% endfor %}{{ strftime_now('%Y') | length }}{{ eos_token }}"
    )
    assert ChatTemplate(source, "", "$").render(Chat("<é>")) == '{"role": "user", "content": "<é>"}4$'


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{% if %}", "Expected an expression"),
    ],
)
def test_a_template_that_fails(source, message):
    with pytest.raises(lab.PromptError, match=message):
        ChatTemplate(source).render(Chat("a"))


def test_a_message_is_never_run_as_a_template():
    assert ChatTemplate("{{ messages[0].content }}").render(Chat("{{ 7 * 7 }}")) == "{{ 7 * 7 }}"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "", "empty"),
        (lambda: [], "empty"),
        (lambda: Chat(""), "empty"),
        (lambda: Chat([{"text": "a"}]), "list of messages"),
        (lambda: None, "A prompt is text"),
        (lambda: ["a", "b"], "list of token ids"),
        (lambda: "x" * 201, "201 tokens, but the context holds 200"),
        (lambda: "x" * 10**7, "10,000,000 characters"),
    ],
)
def test_bad_prompts(toy, make, message):
    with pytest.raises(lab.LabError, match=message):
        lab.generate(toy, make())


def test_a_chat_needs_a_template(toy):
    toy.chat_template = None
    with pytest.raises(lab.PromptError, match="toy has no chat template"):
        lab.generate(toy, Chat("a"))
