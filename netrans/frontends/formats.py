"""Opening a model's file, and telling its format from its content."""

import mmap
import os
import re
import stat
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from netrans.support import limits
from netrans.support.errors import NetransError


class Format(Enum):
    GRAPH_DEF = "a frozen graph"
    SAVED_MODEL = "a SavedModel"
    CHECKPOINT = "a checkpoint"
    KERAS = "a Keras file"
    ONNX = "an ONNX model"
    TFLITE = "a TFLite model"


class ModelFile(NamedTuple):
    """What a front end is given to read."""

    path: Path
    content: memoryview
    format: Format
    signature: str | None
    tags: Sequence[str]
    keep_state: bool = False


_NO_GRAPH = (
    "it is part of a checkpoint, and no .meta file beside it holds the graph; "
    "load it into the model's code, and export a SavedModel"
)
_CHECKPOINT_SUFFIX = r"\.(index|data-\d+-of-\d+)$"
_HEAD_BYTES = 2**16
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")  # ends a checkpoint's index
_COMMENTS = rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*[\r\n])*"
_TEXT_GRAPH = _COMMENTS + rb"(?:node|versions?|library|debug_info)\s*[:{<]"
_TEXT_SAVED_MODEL = _COMMENTS + rb"(?:saved_model_schema_version|meta_graphs)\s*[:{<]"
_TEXT_META_GRAPH = _COMMENTS + rb"(?:meta_info_def|graph_def)\s*[:{<]"
_LENGTH = rb"[\x80-\xff]{0,4}[\x00-\x7f]"

# How files begin, in order of precedence. A string says why such a file is refused.
_BEGINNINGS: tuple[tuple[bytes, Format | str], ...] = (
    (rb"...\x00TFL3", Format.TFLITE),
    (
        rb"(?:\x00\x00)?PK\x03\x04.{26}[\w/.-]*\.tflite",
        "it is a bundle of TFLite models; unzip it, and give one of those",
    ),
    (rb"\x89HDF\r\n|PK\x03\x04", Format.KERAS),
    (_TEXT_GRAPH, Format.GRAPH_DEF),
    (_TEXT_SAVED_MODEL, Format.SAVED_MODEL),
    (_TEXT_META_GRAPH, Format.CHECKPOINT),
    (rb"(?:\x08\x01)?\x12" + _LENGTH + rb"[\x0a\x12]", Format.SAVED_MODEL),
    (
        _COMMENTS + rb"version https://git-lfs",
        "it is a Git LFS pointer, not the model itself; fetch that with `git lfs pull`",
    ),
    (rb"\x08[\x02-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]", Format.ONNX),
    (_COMMENTS + rb"model_checkpoint_path\s*:", _NO_GRAPH),
    (rb"\x0a" + _LENGTH + rb"(?:\x0a\x00)?\x12" + _LENGTH + rb"\x0a", Format.CHECKPOINT),
    (rb"\xff\xfe|\xfe\xff", "it is UTF-16 text; save it as UTF-8"),
    (
        rb"\x1f\x8b\x08|BZh\d|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|.{257}ustar",
        "it is an archive; unpack it first, and give the model that is inside",
    ),
    (
        _COMMENTS + rb"(?i:<!doctype html|<html)",
        "it is a web page; the download of the model seems to have failed",
    ),
    (_COMMENTS + rb'\{.*"class_name"', Format.KERAS),
    (_COMMENTS + rb'\{\s*"', "it is JSON, not a TensorFlow or Keras model with its weights"),
)


def open_model(path: Path, signature: str | None, tags: Sequence[str]) -> ModelFile:
    path = _main_file(path)
    content = _mapped(path)
    found = _recognize(path, content)
    if found is not Format.SAVED_MODEL and (tags or (signature and found is not Format.TFLITE)):
        raise NetransError(f"it is {found.value}, which has no {'tags' if tags else 'signatures'}")
    return ModelFile(path, content, found, signature, tags)


def is_protobuf_text(content: memoryview) -> bool:
    return any(_begins(content, x) for x in (_TEXT_GRAPH, _TEXT_SAVED_MODEL, _TEXT_META_GRAPH))


def _main_file(path: Path) -> Path:
    """The file that holds the graph: in a model's folder, or among a checkpoint's files."""
    if path.name == "checkpoint" and path.is_file():
        return _latest_checkpoint(path.parent) or path
    if not path.is_dir():
        prefix = re.sub(_CHECKPOINT_SUFFIX, "", str(path))
        if prefix == str(path) and path.exists() and not path.suffix.startswith(".ckpt"):
            return path
        if Path(f"{prefix}.meta").exists():
            return Path(f"{prefix}.meta")
        if Path(f"{prefix}.index").exists():
            raise NetransError(_NO_GRAPH)
        return path
    for name in ("saved_model.pb", "saved_model.pbtxt"):
        if (path / name).exists():
            return path / name
        if path.name == "variables" and (path.parent / name).exists():
            raise NetransError(f"it holds only a SavedModel's weights; give {path.parent} instead")
    if (path / "config.json").exists() and (path / "model.weights.h5").exists():
        return path / "config.json"
    if (latest := _latest_checkpoint(path)) and not any(path.glob("*.pb")):
        return latest
    for pattern in ("*/saved_model.pb*", "*.pb", "*.keras", "*.h5", "*.meta", "*.onnx", "*.tflite"):
        if inside := sorted(path.glob(pattern)):
            raise NetransError(f"this folder is not a SavedModel; did you mean {inside[0]}?")
    if any(path.glob("*.index")):
        raise NetransError(_NO_GRAPH)
    raise NetransError("this folder is not a SavedModel, for it has no saved_model.pb")


def _latest_checkpoint(folder: Path) -> Path | None:
    """The .meta file that a folder's `checkpoint` file names, or else its only one."""
    found = list(folder.glob("*.meta"))
    if len(found) > 1 and (folder / "checkpoint").is_file():
        with (folder / "checkpoint").open("rb") as file:
            latest = re.findall(rb'([^"/\\]+)"\s*$', file.readline(_HEAD_BYTES))
        found = [path for path in found if os.fsencode(path.stem) in latest]
    return found[0] if len(found) == 1 else None


def _mapped(path: Path) -> memoryview:
    """The file's content, which the system reads only when it is used."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise NetransError("it is not a regular file")
    if status.st_size == 0:
        raise NetransError("the file is empty")
    check_size(status.st_size, limits.MODEL_FILE_BYTES)
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _recognize(path: Path, file: memoryview) -> Format:
    """Binary graphs have no mark of their own: they are what is left."""
    if file[-8:] == _TABLE_MAGIC or re.search(_CHECKPOINT_SUFFIX, path.name):
        raise NetransError(_NO_GRAPH)
    if re.match(rb"\x0a" + _LENGTH + rb"\x0a[^\x00\s]", file):  # a node and its name, as a rule
        if path.suffix == ".meta":  # or the version of a meta graph
            return Format.CHECKPOINT
        return Format.SAVED_MODEL if _begins(file, _TEXT_SAVED_MODEL) else Format.GRAPH_DEF
    for pattern, meaning in _BEGINNINGS:
        if _begins(file, pattern):
            if isinstance(meaning, str):
                raise NetransError(meaning)
            return meaning
    return Format.GRAPH_DEF


def _begins(file: memoryview, pattern: bytes) -> bool:
    return re.match(pattern, file[:_HEAD_BYTES], re.DOTALL) is not None


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise NetransError(f"its {size:,} bytes are past the limit of {limit:,}")
