import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import kohate
from classifier.decisions.policy import Policy
from classifier.model import Classifier
from kohate import KohateError
from kohate.config import Config, resolve
from kohate.data.inputs import Files
from kohate.data.splits import split
from kohate.pipeline.choice import choose
from kohate.pipeline.plan import Plan
from kohate.pipeline.recipe import normalised_views
from kohate.pipeline.views import read_views, views_by_source
from kohate_core.hangul import duplicate_key
from kohate_core.labels import Labelled, LabelSpace
from tests.support import COMMENTS, LABELLED, QUICK, TEST, UNLABELED, read_csv, set_flags, write_csv

NO_CHECKS = QUICK | {"report.checks": False}
TEXTCNN = NO_CHECKS | {"train.classifier": "textcnn"}


def splits_of(train=LABELLED, unlabeled=UNLABELED, test=TEST, **settings):
    config = Config().updated(settings)
    return split(Files.read(config.data, train, unlabeled, None, test), config)


def test_the_demo_leaves_a_model_and_a_report_beside_the_baseline(tmp_path, cli):
    code, _, log = cli("demo", "--out", tmp_path, *set_flags(QUICK))
    assert code == 0 and log.index("Plan:") < log.index("Stage: mlm")
    metrics = json.loads((tmp_path / "metrics.json").read_text(encoding="utf-8"))
    assert {metrics["name"], *metrics["others"]} == {"trained model", "linear baseline"}
    labels = [
        each.label
        for each in Classifier.load(tmp_path / "model").predict([r["text"] for r in read_csv(TEST)])
    ]
    assert metrics["accuracy"] == pytest.approx(
        np.mean([a == b["label"] for a, b in zip(labels, read_csv(TEST), strict=True)])
    )
    assert "linear baseline" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert resolve({"recipe": tmp_path / "settings.toml"}) == resolve({"recipe": "demo", "settings": QUICK})


@pytest.mark.parametrize(
    ("recipe", "family"), [("gpu", "discriminator"), ("cpu", "xlm-roberta"), ("reference", "discriminator")]
)
def test_every_recipe_runs_every_stage(tmp_path, tiny, recipe, family):
    metrics = kohate.run(
        LABELLED, tmp_path, unlabeled=UNLABELED, recipe=recipe, model=tiny(family), settings=NO_CHECKS
    )
    assert {"mlm", "views", "plm", "linear"} <= metrics["run"]["stages"].keys() and metrics["run"][
        "split"
    ] == "validation"
    # Six steps leave the fills at chance, and only `reference` uses them regardless.
    assert any("fills were not used" in note for note in metrics["run"]["notes"]) == (recipe != "reference")


def test_a_second_call_goes_on_and_changes_rerun_only_what_they_touch(tmp_path):
    def run(overwrite=False, unlabeled=UNLABELED, **changes):
        kohate.run(
            LABELLED,
            tmp_path,
            unlabeled=unlabeled,
            recipe="offline",
            settings=TEXTCNN | changes,
            overwrite=overwrite,
        )
        return {path.parts[-3]: path.stat().st_mtime_ns for path in tmp_path.glob("*/.kohate/finished.json")}

    def redone(before, after):
        return {name for name in after if before.get(name) != after[name]} - {"previous"}

    first = run()
    shutil.rmtree(tmp_path / "textcnn")
    shutil.rmtree(tmp_path / "model")
    assert redone(first, second := run()) == {"textcnn"}
    with pytest.raises(KohateError, match=r"mixtext\.alpha.*--overwrite"):
        run(**{"mixtext.alpha": 2})
    assert redone(second, third := run(True, **{"mixtext.alpha": 2})) == {"textcnn"}
    assert redone(third, run(True, [COMMENTS[:-1]], **{"mixtext.alpha": 2})) >= {
        "mlm",
        "views",
        "vectors",
        "textcnn",
    }


def test_an_unreachable_model_is_reported_before_any_work(tmp_path, cli):
    code, _, error = cli("run", "--train", LABELLED, "--out", tmp_path / "out", "--model", "nobody/nothing")
    assert (
        code == 2 and "--model" in error and "--recipe offline" in error and not (tmp_path / "out").exists()
    )


def test_test_text_is_kept_out_everywhere_and_counted(tmp_path):
    tests = [row["text"] for row in read_csv(TEST)]
    rows = [
        *(row.values() for row in read_csv(LABELLED)),
        *((text.replace(" ", ""), "bad") for text in tests[:3]),
    ]
    train, pool = write_csv(tmp_path / "train.csv", rows), [COMMENTS + [f" {text}" for text in tests[3:8]]]
    splits = splits_of(train, pool)
    used = [*splits.train.texts, *splits.validation.texts, *splits.pool, *splits.corpus]
    assert not set(map(duplicate_key, used)) & set(map(duplicate_key, tests))
    assert not set(splits.validation.texts) & {*splits.train.texts, *splits.pool}
    metrics = kohate.run(
        train,
        tmp_path / "out",
        unlabeled=pool,
        test=TEST,
        settings=NO_CHECKS | {"train.classifier": "linear"},
    )
    assert metrics["run"]["data"]["labelled rows kept out as held-out text"] == 3
    assert metrics["run"]["data"]["test comments kept out of training"] == 8
    assert "test comments kept out of training" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_no_view_crosses_between_training_and_validation():
    splits, config = splits_of(), Config().updated({"train.hardening": False})
    ours, held, test = splits.train.texts[0], splits.validation.texts[0], read_csv(TEST)[0]["text"]
    given = views_by_source(
        [(ours, "새 문장"), (ours, held), (ours, f"<b>{test}</b>"), (held, "다른 문장")], splits
    )
    used = normalised_views(given, splits, config)
    assert used == {splits.normalise(ours): ["새 문장"]}


def test_a_text_that_is_normalised_to_a_test_text_is_kept_out(tmp_path):
    first, second = (row["text"] for row in read_csv(TEST)[:2])
    rows = [*(row.values() for row in read_csv(LABELLED)), (f"<p>{first}</p>", "bad")]
    splits = splits_of(
        write_csv(tmp_path / "train.csv", rows), [[*COMMENTS, f"{second} https://example.com/1"]]
    )
    used = map(
        splits.normalise, [*splits.train.texts, *splits.validation.texts, *splits.pool, *splits.traffic]
    )
    assert not {splits.normalise(first), splits.normalise(second)} & set(used)


def test_a_repeated_labelled_row_is_not_unlabeled_text(tmp_path):
    rows = [tuple(row.values()) for row in read_csv(LABELLED)]
    splits = splits_of(write_csv(tmp_path / "train.csv", [*rows, rows[0]]), None)
    assert not splits.pool and Plan.of(splits, Config()).method == "supervised"


def test_more_labels_reuse_the_stages_of_the_raw_text_and_keep_the_review_budget(tmp_path):
    def run(rows, **settings):
        train = write_csv(tmp_path / "train.csv", rows)
        out = tmp_path / "out"
        kohate.run(
            train, out, unlabeled=UNLABELED, recipe="offline", settings=TEXTCNN | settings, overwrite=True
        )
        return {path.parts[-3]: path.stat().st_mtime_ns for path in out.glob("*/.kohate/finished.json")}

    rows = [tuple(row.values()) for row in read_csv(LABELLED)]
    first = run(rows[:100], **{"decisions.review_budget": 0.1})
    second = run([*rows, *((text, "clean") for text in COMMENTS[:20])])
    assert {name for name in second if first.get(name) == second[name]} == {"mlm", "views", "vectors"}
    held = [answer.action != "allow" for answer in Classifier.load(tmp_path / "out").predict(COMMENTS[20:])]
    assert np.mean(held) == pytest.approx(0.1, abs=0.01)


def test_a_command_refuses_a_setting_that_it_would_ignore(tmp_path, trained, cli):
    commands = {
        "decisions.review_budget=0.1": ("predict", trained("linear"), TEST, "--out", tmp_path / "a.csv"),
        "decisions.threshold=0.9": ("evaluate", trained("linear"), TEST, "--out", tmp_path / "b"),
        "report.checks=false": (
            "train",
            "--train",
            LABELLED,
            "--classifier",
            "linear",
            "--out",
            tmp_path / "c",
        ),
        "train.balance=0": ("calibrate", trained("linear"), TEST, "--out", tmp_path / "d"),
    }
    for setting, command in commands.items():
        code, _, error = cli(*command, "--set", setting)
        assert code == 2 and setting.partition("=")[0] in error and not any(tmp_path.iterdir())


def test_a_test_file_with_only_a_header_is_refused(tmp_path):
    with pytest.raises(KohateError, match=r"empty\.csv"):
        kohate.run(LABELLED, tmp_path / "out", test=write_csv(tmp_path / "empty.csv", []), recipe="offline")


def test_views_are_read_from_augment_and_from_elsewhere(tmp_path, tiny):
    files, data = splits_of().files, Config().data
    settings = {"augment.min_probability": 0, "augment.operation": "insert"}
    kohate.augment(LABELLED, tmp_path / "views.csv", model=tiny("bert"), views=1, settings=settings)
    pairs = read_views(tmp_path / "views.csv", data, files.train)
    assert [source for source, _ in pairs] == list(files.train.texts) != [view for _, view in pairs]
    by_row = write_csv(tmp_path / "a.csv", [("번역문", 2)], ("text", "source_row"))
    by_text = write_csv(tmp_path / "b.csv", [("번역문", files.train.texts[2])], ("text", "source"))
    assert (
        read_views(by_row, data, files.train)
        == read_views(by_text, data, files.train)
        == [(files.train.texts[2], "번역문")]
    )
    with pytest.raises(KohateError, match="source_row"):
        read_views(LABELLED, data, files.train)

    def weights(name, views):
        kohate.train(LABELLED, tmp_path / name, model=tiny("bert"), views=views, settings=QUICK)
        return (tmp_path / name / "weights.safetensors").read_bytes()

    assert weights("plain", None) == weights("again", None) != weights("viewed", tmp_path / "views.csv")


def test_a_budget_counts_validation_rows_and_the_rest_lose_their_labels():
    small, large = (splits_of(**{"train.labels_per_class": count}) for count in (20, 50))
    assert (small.train.targets.sum(0) + small.validation.targets.sum(0)).tolist() == [20, 20]
    assert {*small.train.rows, *small.validation.rows} < {*large.train.rows, *large.validation.rows}
    assert len(small.pool) == len(COMMENTS) + len(read_csv(LABELLED)) - 40


def test_rows_with_no_label_become_unlabeled_text(tmp_path):
    rows = [*(row.values() for row in read_csv(LABELLED)), ("라벨이 빠진 댓글", "")]
    splits = splits_of(write_csv(tmp_path / "train.csv", rows), None)
    assert (
        splits.pool == ["라벨이 빠진 댓글"]
        and splits.counts["rows with no label, used as unlabeled text"] == 1
    )


def test_the_baseline_is_handed_over_when_validation_shows_it_to_be_better(tmp_path, tiny, trained):
    settings = NO_CHECKS | {
        "plm.probe": False,
        "train.blend": 0,
        "run.augment": False,
        "run.adapt": False,
        "train.validation_share": 0.3,
    }
    metrics = kohate.run(LABELLED, tmp_path, test=TEST, model=tiny("bert"), settings=settings)
    assert Classifier.load(tmp_path).kind == "linear" and "baseline was kept" in metrics["run"]["choice"]
    weak, strong = Classifier.load(tmp_path / "plm"), Classifier.load(tmp_path)
    assert choose(strong, weak, splits_of(**{"train.validation_share": 0.3}), Config())[0]


def test_a_multi_label_model_is_compared_at_its_own_thresholds(monkeypatch):
    space, truth = LabelSpace(("a", "b"), multi_label=True), np.random.default_rng(0).random((200, 2)) < 0.4
    splits = SimpleNamespace(validation=Labelled([""] * 200, truth, space, np.arange(200)))

    def model(probabilities, **thresholds):
        chosen = Policy(label_thresholds=thresholds).choose(probabilities, space)
        return SimpleNamespace(probabilities=probabilities, chosen=chosen)

    monkeypatch.setattr("kohate.pipeline.choice.answer", lambda answers, texts: answers)

    timid, baseline = truth * 0.3 + 0.1, model((truth ^ (np.arange(200) < 20)[:, None]) * 0.8 + 0.1)
    assert choose(model(timid, a=0.25, b=0.25), baseline, splits, Config())[0]
    assert not choose(model(timid), baseline, splits, Config())[0]


def test_a_student_follows_its_teacher_on_unlabeled_text(tmp_path, trained):
    few = write_csv(
        tmp_path / "few.csv", [(text, ("bad", "clean")[n % 2]) for n, text in enumerate(COMMENTS[:4])]
    )
    settings = QUICK | {"textcnn.fit.max_steps": 120, "textcnn.fit.learning_rate": 0.02}
    kohate.train(
        few,
        tmp_path / "student",
        unlabeled=UNLABELED,
        classifier="textcnn",
        teacher=trained("linear"),
        settings=settings,
    )
    student, teacher = (
        Classifier.load(folder).logits(COMMENTS) @ [1, -1]
        for folder in (tmp_path / "student", trained("linear"))
    )
    assert np.corrcoef(student, teacher)[0, 1] > 0.7
