import pytest

from dorf import DorfError, load_dataset
from dorf.datasets import manifest
from support.evaluation import touch

CLEAN = "path,label,subject,room\nd/1.dat,push,José,lab\nd/2.dat,circle,ben,hall\n"
EXPECTED = [
    ("d/2.dat", {"label": "circle", "subject": "ben", "room": "hall"}),
    ("d/1.dat", {"label": "push", "subject": "José", "room": "lab"}),
]


@pytest.fixture
def load(tmp_path):
    touch(tmp_path, "d/1.dat", "d/2.dat", "d/3.dat", "d/4.dat")

    def run(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return load_dataset(tmp_path / "list.csv")

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("path,label,subject,room", "Path,LABEL,Subject,Room"),
        'Trials, "May\n,,,\n\n' + CLEAN.replace("\n", "\n,,,\n\n"),
        "".join(f",{line},,\n" for line in CLEAN.splitlines()),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        CLEAN.replace("lab\n", "lab\npath,label,subject,room\n"),
        "room,subject,path,label\nlab,José,d/1.dat,push\nhall,ben,d/2.dat,circle\n",
    ],
)
def test_the_result_does_not_depend_on_how_it_was_saved(load, text):
    data = load(text)
    assert [(trial.name, trial.fields) for trial in data] == EXPECTED
    assert not data.skipped


def test_rows_that_give_no_trial_are_named_with_their_line(load):
    data = load(CLEAN + "d/9.dat,push,ben\nd/3.dat,,ben\n,push,ben\nd/2.dat,circle,ben,hall\n")
    assert len(data) == 2
    assert sorted(entry.reason for entry in data.skipped) == [
        "line 4: there is no such file (paths start at the manifest)",
        "line 5: the label is empty",
        "line 6: the path is empty",
        "line 7: it repeats an earlier row",
    ]


def test_accents_match_however_they_were_composed(load, tmp_path):
    touch(tmp_path, "\u00e9.dat", "o\u0308.dat")
    assert len(load("path,label\ne\u0301.dat,a\n\u00f6.dat,b\n")) == 2


def test_a_receiver_column_joins_rows(load):
    data = load("path,label,trial,receiver\nd/1.dat,a,1,y\nd/2.dat,a,1,x\nd/3.dat,a,2,x\nd/4.dat,a,2,y\n")
    assert [trial.name for trial in data] == ["d/2.dat + d/1.dat", "d/3.dat + d/4.dat"]
    with pytest.raises(DorfError, match="field named trial"):
        load("path,label,receiver\nd/1.dat,a,x\nd/2.dat,a,x\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("file,gesture\nd/1.dat,push\n", "no header row.*starts with 'file,gesture'"),
        ("path,label,Label\n", "two columns are named 'label'"),
        ("path,label\n", "names no usable file"),
        ("path,label\nx.dat,push\n", "x.dat.*no such file"),
        ("path,label,subject\nd/1.dat,push,pull,ana\n", "line 2 has 4 cells"),
        ('path,label\nd/1.dat,"push\nd/2.dat,pull\n', "line 2.*quotation marks"),
    ],
)
def test_faults_are_named(load, text, message):
    with pytest.raises(DorfError, match=message):
        load(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_fix(load, encoding):
    with pytest.raises(DorfError, match="CSV UTF-8"):
        load(CLEAN, encoding)


def test_limits(load, tmp_path):
    with pytest.raises(DorfError, match="more than 1,000,000 rows"):
        load(CLEAN + "a,b\n" * 1_001_000)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(manifest.MAX_BYTES + 1)
    with pytest.raises(DorfError, match="limit for a manifest"):
        load_dataset(tmp_path / "huge.csv")
