import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import consweep
from training.data.prepare import feature_executor
from training.networks.sentence_encoder import SentenceEncoder

from pretrained_models import MINILM, MULTILINGUAL, is_here
from support import command, run_here

needs_weights = pytest.mark.skipif(not is_here(MINILM), reason="needs weights: make test-models")

TOPICS = [
    ("invoice", ["charged twice", "refund missing", "payment declined", "wrong price billed"]),
    ("password", ["login fails", "account locked", "reset link expired", "cannot sign in"]),
    ("parcel", ["delivery late", "courier lost it", "tracking stuck", "box arrived damaged"]),
]
NEW = ["my invoice shows a payment twice", "the password reset fails", "where is my late parcel"]
MARKUP = "<script>alert(1)</script> invoice payment refund"
SWEEP = {"methods": {"kmeans": {}}, "data": {"path": "tickets.csv", "clusters": 3}}


def tickets(count=60):
    random, topics = np.random.default_rng(0), np.arange(count) % 3
    texts = [
        f"about my {TOPICS[topic][0]}: {' and '.join(random.choice(TOPICS[topic][1], 2))}, case {n}"
        for n, topic in enumerate(topics)
    ]
    return pd.DataFrame({"id": np.arange(count) + 100, "problem": texts, "label": topics})


def clustered(frame, **options):
    frame.to_csv("tickets.csv", index=False)
    return run_here(SWEEP, **{"labels": "label", "trials": 1, "out": "out", **options})


def accuracy(result):
    return result.summary.set_index("answer").loc["consensus", "acc"]


def check_assigns_new_texts(result):
    expected = result.predictions["cluster"][:3].tolist()
    model = pickle.loads(pickle.dumps(consweep.load("out")))
    assert model.predict(NEW).tolist() == model.predict(pd.Series(NEW)).tolist() == expected
    pd.DataFrame({"problem": [*NEW, None], "id": range(4)}).to_csv("new.csv", index=False)
    outcome = command("predict", "out", "new.csv", "--out", "found.csv")
    assert pd.read_csv("found.csv")["cluster"][:3].tolist() == expected
    assert "3: it has no text" in outcome.out
    assert command("predict", "out", "typo.csv", "--out", "found.csv").status == 2


@needs_weights
def test_tickets_are_clustered_explained_and_new_ones_assigned(monkeypatch):
    frame = tickets()
    frame.loc[50:, "problem"] = None
    frame.loc[48, "problem"] = MARKUP
    frame.loc[49, "problem"] = "my password fails, " * 400
    result = clustered(frame)
    assert accuracy(result) == 1
    assert len(result.skipped) == 10
    described = Path("out/manifest.json").read_text()
    assert all(s in described for s in (MINILM, "10 text(s) are empty", "1 text(s) are cut"))
    telling = result.features.sort_values("difference").groupby("cluster")["feature"].last()
    assert set(telling) == {f"“{word}”" for word, _ in TOPICS}
    examples = result.samples.dropna(subset="example")
    assert examples["text"].tolist() == frame["problem"].str[:300][examples["row"]].tolist()
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page
    check_assigns_new_texts(result)
    assert "cannot be exported" in command("export", "out", "--out", "m.onnx").err

    with monkeypatch.context() as patch:
        patch.setattr(feature_executor, "forward_in_batches", None)  # The cache has them.
        assert len(clustered(frame, trials=2).trials) == 2
    frame.loc[0, "problem"] = "something else"
    with pytest.raises(consweep.InputError, match="the data was changed"):
        clustered(frame)


def test_without_the_model_it_is_tf_idf_and_stays_so(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr("orchestration.inputs.encoders.DEFAULT_SENTENCE_ENCODER", "nobody/nothing")
        result = clustered(tickets(), progress=True)
    assert "Warning: the text gets TF-IDF" in capsys.readouterr().err
    assert accuracy(result) == 1
    check_assigns_new_texts(result)
    assert len(clustered(tickets(), trials=2).trials) == 2
    with pytest.raises(consweep.InputError, match="nobody/nothing"):
        clustered(tickets(), overrides={"encoder": "nobody/nothing"}, out="named")


@needs_weights
def test_text_beside_numbers_is_one_more_view_and_travels_through_ray():
    frame = tickets().assign(wait=lambda f: 5.0 * f["label"] + np.sin(f["id"]))
    frame.loc[::7, "problem"] = None
    result = clustered(frame, address=None, test="tickets.csv")
    assert (accuracy(result).min(), len(result.skipped)) == (1, 0)
    assert {"tickets.csv: wait", "“parcel”"} <= set(result.features["feature"])
    found = consweep.load("out").predict(frame[["wait", "problem"]])
    assert found.tolist() == result.predictions["cluster"].tolist()
    with pytest.raises(consweep.InputError, match=r"lacks 1 column.*problem"):
        consweep.load("out").predict(frame[["wait"]])


def test_inspect_says_which_columns_are_text_and_data_text_overrules_it():
    frame = tickets().assign(
        size=lambda f: np.sin(f["id"]), word=lambda f: "w" + f["id"].astype(str)
    )
    frame["who"] = [f"Dr Ada King{'a' * n}" for n in range(len(frame))]
    frame.to_csv("t.csv", index=False)
    assert "60 samples, 1 features and text" in command("inspect", "t.csv").out
    assert "problem: a run embeds it" in command("inspect", "t.csv").out
    assert (
        "problem + word: a" in command("inspect", "t.csv", "--set", "data.text=[problem, word]").out
    )
    assert "problem: free text, but" in command("inspect", "t.csv", "--set", "data.text=[]").out
    assert "Did you mean 'problem'" in command("inspect", "t.csv", "--set", "data.text=problm").err
    Path("lines.txt").write_text("\n".join([*NEW, "# and, so, on", *frame["problem"]]))
    assert "64 samples, text" in command("inspect", "lines.txt").out


def with_steps(*steps, pooling="mean", include_prompt=True, **options):
    own = modules.Pooling(384, pooling, include_prompt=include_prompt)
    transformer = SentenceTransformer(MINILM, device="cpu")[0]
    return SentenceTransformer(modules=[transformer, own, *steps], device="cpu", **options)


PROMPT = {"prompts": {"cluster": "Find the topic: "}, "default_prompt_name": "cluster"}
UNLIKE_MODELS = {
    "the default": lambda: SentenceTransformer(MINILM, device="cpu"),
    "class token and a layer": lambda: with_steps(modules.Dense(384, 5), pooling="cls"),
    "normalised first": lambda: with_steps(modules.Normalize(), modules.Dense(384, 5)),
    "prompted": lambda: with_steps(modules.Normalize(), **PROMPT),
    "prompt not pooled": lambda: with_steps(include_prompt=False, **PROMPT),
    "truncated": lambda: with_steps(modules.Normalize(), truncate_dim=32),
}


@needs_weights
@pytest.mark.parametrize("kind", UNLIKE_MODELS)
@torch.no_grad()
def test_a_saved_encoder_gives_what_sentence_transformers_gives(kind):
    texts = [*NEW, "word " * 300]
    UNLIKE_MODELS[kind]().save("model", create_model_card=False)
    theirs = SentenceTransformer("./model", device="cpu").encode(texts)
    encoder = SentenceEncoder.restore(*SentenceEncoder.load("./model").portable())
    np.testing.assert_allclose(encoder(torch.tensor(encoder.tokens(texts))), theirs, atol=1e-4)


@needs_weights
def test_a_model_with_a_step_that_cannot_be_saved_is_refused():
    with_steps(modules.Dense(384, 384, use_residual=True)).save("model", create_model_card=False)
    with pytest.raises(consweep.InputError, match="a step that a saved model cannot hold"):
        SentenceEncoder.load("./model")


@needs_weights
def test_a_layers_pickled_weights_are_not_loaded():
    with_steps(modules.Dense(384, 5)).save("model", create_model_card=False)
    weights = Path("model/2_Dense/model.safetensors")
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    with pytest.raises(consweep.InputError, match="without safetensors"):
        SentenceEncoder.load("./model")


@needs_weights
def test_unrelated_columns_do_not_drown_the_text():
    random, frame = np.random.default_rng(0), tickets(120)
    frame["urgent"], frame["price"] = random.choice(["yes", "no"], 120), random.random(120)
    assert accuracy(clustered(frame)) == 1
    assert "urgent, price count for little" in Path("out/manifest.json").read_text()


@needs_weights
def test_names_that_the_encoder_blurs_are_told_apart_by_their_words():
    random, topics = np.random.default_rng(0), np.arange(150) % 3
    verbs = ["install", "remove", "update", "start", "debug", "test", "deploy", "build", "find"]
    places = ["laptop", "server", "phone", "cluster", "desktop", "tablet", "router", "watch"]
    texts = [
        f"how to {random.choice(verbs)} libqx{n} and libqx{n}dev on my {random.choice(places)}"
        for n in topics
    ]
    assert accuracy(clustered(pd.DataFrame({"question": texts, "label": topics}))) > 0.95


ELSEWHERE = {
    "Chinese": (
        ["包裹", "快递", "账单", "发票", "密码", "账号"],
        "我的{}{}",
        ["还没有送到", "被送错了地址", "被重复扣款了", "金额不正确", "无法登录", "被系统锁定了"],
    ),
    "Indonesian": (
        ["paket", "kiriman", "tagihan", "faktur", "kata sandi", "akun"],
        "tolong, {} saya {}",
        [
            *("belum sampai", "dikirim ke alamat lain", "dibayar dua kali", "terlalu mahal"),
            *("tidak bisa dipakai masuk", "terkunci"),
        ],
    ),
}


def messages_in(language):
    things, pattern, faults = ELSEWHERE[language]
    random, topics = np.random.default_rng(0), np.arange(60) % 3
    picks = 2 * topics[:, None] + random.integers(2, size=(60, 2))
    texts = [f"{pattern.format(things[a], faults[b])} {n}" for n, (a, b) in enumerate(picks)]
    return pd.DataFrame({"message": texts, "label": topics})


@pytest.mark.skipif(not is_here(MULTILINGUAL), reason="needs weights: make test-models")
@pytest.mark.parametrize("language", ELSEWHERE)
def test_other_languages_get_the_multilingual_encoder(language):
    result = clustered(messages_in(language))
    assert MULTILINGUAL in Path("out/manifest.json").read_text()
    assert accuracy(result) > 0.8


@needs_weights
def test_a_sweep_that_began_with_the_english_encoder_alone_goes_on_with_it(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("orchestration.inputs.encoders.can_read", lambda *_: True)
        patch.setattr("training.data.schema.Schema.adds_words", False)
        clustered(messages_in("Chinese"))
    assert len(clustered(messages_in("Chinese"), trials=2).trials) == 2
    described = Path("out/manifest.json").read_text()
    assert MULTILINGUAL not in described
    assert "TF-IDF" not in described


def test_without_an_encoder_chinese_is_read_in_pairs_of_characters(monkeypatch):
    monkeypatch.setattr("orchestration.inputs.encoders.DEFAULT_SENTENCE_ENCODER", "nobody/nothing")
    result = clustered(messages_in("Chinese"))
    assert accuracy(result) > 0.6
    assert {len(word.strip("“”")) for word in result.features["feature"]} == {2}


@needs_weights
def test_an_update_embeds_only_the_new_texts(monkeypatch):
    words = np.random.default_rng(0).choice(["invoice", "refund", "login", "parcel"], (40, 6))
    texts = [f"{' '.join(own)} of order {n}" for n, own in enumerate(words)]
    frame = pd.DataFrame({"id": [f"t{n}" for n in range(43)], "text": [*texts, *NEW]})
    first = run_here(SWEEP, data=frame[:40], trials=1, out="first")
    counts, forward = [], SentenceEncoder.forward

    def counting(encoder, tokens, *more):
        counts.append(len(tokens))
        return forward(encoder, tokens, *more)

    monkeypatch.setattr(SentenceEncoder, "forward", counting)
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("empty cache").absolute()))
    grown = consweep.update(first, frame, out="grown", progress=False)
    assert grown.predictions["id"].tolist() == frame["id"].tolist()
    assert len(NEW) <= sum(counts) < 10
