import pytest

from socialrl.config import Config, load_config
from socialrl.errors import UserError

MINIMAL = "bids: données\nbehavior:\n  paradigm: bandit\n"


@pytest.fixture
def load(tmp_path):
    def load(content, **overrides):
        path = tmp_path / "config.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path, overrides)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_byte_order_marks_and_line_ends_change_nothing(load, tmp_path, encoding, newline):
    config = load(MINIMAL.replace("\n", newline).encode(encoding))
    assert (config.bids, config.behavior.paradigm) == (tmp_path / "données", "bandit")


def test_ids_and_labels_stay_as_typed(load):
    config = load(
        MINIMAL + "  columns: {Choice: {column: Key, values: {no: 0, 01: on, x: null}}}\n"
        "exclude: {participants: [007, 1e3]}\n"
    )
    assert config.exclude.participants == ["007", "1e3"]
    source = config.behavior.columns["choice"]
    assert (source.column, source.values) == (["key"], {"no": "0", "01": "on", "x": None})


def test_overrides_replace_top_level_keys(load):
    assert load(MINIMAL + "seed: 1\n", seed=2).seed == 2


def test_a_config_survives_json(load):
    config = load(MINIMAL + "  columns: {choice: {one_hot: [a, b]}, rt: {column: t, units: ms}}\n")
    assert Config.model_validate(config.model_dump(mode="json")) == config


ALIASES = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    "content, message",
    [
        (MINIMAL + "bids: other\n", "Line 4 repeats the key 'bids'"),
        (MINIMAL + "  paradigm: advice\n", "Line 4 repeats the key 'paradigm'"),
        (MINIMAL + "  columns: {choice: a, Choice: b}\n", "'choice' twice"),
        (MINIMAL + "sede: 1\n", "Did you mean 'seed'"),
        (MINIMAL + "  mised: x\n", "behavior: Unknown key 'mised'. Did you mean 'missed'"),
        (MINIMAL + "  columns: {rt: {colum: t}}\n", "behavior.columns.rt: .* mean 'column'"),
        (MINIMAL + "  columns: {rt: {units: ms}}\n", "exactly one of `column`"),
        (MINIMAL + "seed: many\n", "seed: .* not 'many'"),
        (MINIMAL + "group: 3\n", "group: expected indented lines"),
        ("bids: x\nbehavior: {}\n", "behavior.paradigm is required"),
        ("bids: x\n", "Nothing to analyse"),
        ("", "expected lines of `key: value`"),
        ("bids: [x\n", "not a valid config"),
        ("bids:\n\tx: 1\n", "line 2"),
        (MINIMAL.encode("cp1252"), "not a valid config"),
        (MINIMAL + "seed: !!python/name:os.sep\n", "not a valid config"),
        pytest.param(MINIMAL + "#" * 200_001, "bytes at most", id="size"),
        pytest.param("bids: " + "[" * 5000 + "]" * 5000, "nested more than", id="depth"),
        pytest.param("k0: &k0 x\n" + ALIASES, "aliases expand", id="aliases"),
        ("bids: &a [*a]\n", "aliases expand"),
    ],
)
def test_a_faulty_config_gets_a_message_that_names_the_file(load, content, message):
    with pytest.raises(UserError, match=rf"(?s)config\.yaml: .*{message}"):
        load(content)


def test_all_faults_are_listed_at_once(load):
    with pytest.raises(UserError) as raised:
        load(MINIMAL + "  method: best\nseed: -1\n")
    assert len(raised.value.problems) == 2


def test_a_missing_config_points_to_init(tmp_path):
    with pytest.raises(UserError, match="socialrl init"):
        load_config(tmp_path / "config.yaml")
