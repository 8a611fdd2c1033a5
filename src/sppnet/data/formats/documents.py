"""Parsing JSON, XML and YAML, without letting a small file expand to fill the memory."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from sppnet.data.limits import YAML_BYTES, check_boxes
from sppnet.data.text_files import read_bytes, read_text
from sppnet.errors import InputError


def read_json(file: Path, *, most_bytes: int, box_key: str, most_boxes: int) -> Any:
    text = read_text(file, most_bytes)
    check_boxes(text.count(f'"{box_key}"'), most_boxes, file)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not valid JSON: {error}") from error


def read_xml(file: Path, *, most_bytes: int, box_tag: str, most_boxes: int) -> ElementTree.Element:
    data = read_bytes(file, most_bytes)
    plain = data.replace(b"\0", b"")  # so that the checks hold for UTF-16 too
    if re.search(rb"<!(ENTITY|ATTLIST)", plain):
        raise InputError(f"{file}: declares XML entities or defaults, which labels never need")
    check_boxes(plain.count(f"<{box_tag}".encode()), most_boxes, file)
    try:
        return ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{file}: not valid XML: {error}") from error


def read_yaml(file: Path) -> Any:
    """Every value stays text, so that the classes `no` and `007` keep their names."""

    @cache
    def length(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value)
        is_map = isinstance(node, yaml.MappingNode)
        return 1 + sum(
            map(length, (n for pair in node.value for n in pair) if is_map else node.value)
        )

    try:
        loader = yaml.BaseLoader(read_text(file, YAML_BYTES))
        root = loader.get_single_node()
        if root and length(root) > YAML_BYTES:
            raise InputError(f"{file}: its aliases expand past the limit of {YAML_BYTES:,} bytes")
        return loader.construct_document(root) if root else None
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML: {' '.join(str(error).split())}") from error
    except RecursionError as error:
        raise InputError(f"{file}: not valid YAML: it is nested too deeply") from error
