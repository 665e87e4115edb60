"""ELAN's .eaf files. A tier is a track, and an annotation's value is its label."""

import io
import mimetypes
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ElementTree, ParseError, SubElement, indent

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from dyadscope import limits, numerals
from dyadscope.codes.observations import Code, Media, Observation
from dyadscope.codes.precodes import CODER, NOTE, PreCodes, Scheme
from dyadscope.errors import InputError, require
from dyadscope.settings import parse_number
from dyadscope.text import read_bytes

# The types of the tiers that we write. ELAN has no points, so a point is an annotation of 1 ms.
_STATE, _POINT, _CONFIDENCE = (f"{CODER}-{kind}" for kind in ("state", "point", "confidence"))
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"


def read(path: Path) -> list[Observation]:
    try:
        root = fromstring(read_bytes(path, limits.XML_BYTES), forbid_dtd=True)
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise InputError(
            f"{path} is not an ELAN file that can be read ({error}). Save it again in ELAN."
        ) from None
    limits.require_shallow(root, iter, path)
    require(root.tag == "ANNOTATION_DOCUMENT", f"{path} is XML, but not ELAN's. Name an .eaf file.")
    unit = next((header.get("TIME_UNITS") for header in root.iterfind("HEADER")), None) or "milliseconds"
    require(unit.lower() == "milliseconds", f"{path}: its times are in {unit}. Save it in milliseconds.")

    observation = Observation(str(path), title=root.findtext("HEADER/PROPERTY[@NAME='recording']", ""))
    for link in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        origin = parse_number(link.get("TIME_ORIGIN") or 0, f"{path}: TIME_ORIGIN")
        observation.media.append(
            Media(unquote(link.get("MEDIA_URL", "")).removeprefix("file://"), 0 - origin / 1000)
        )
    spans, tiers = _spans(root, path), root.findall("TIER")
    scores = {
        note.get("ANNOTATION_REF"): numerals.parse(note.findtext("ANNOTATION_VALUE", ""), ".")
        for tier in tiers
        if tier.get("LINGUISTIC_TYPE_REF") == _CONFIDENCE
        for note in tier.iter("REF_ANNOTATION")
    }
    for tier in tiers:
        track, kind = tier.get("TIER_ID", ""), tier.get("LINGUISTIC_TYPE_REF")
        observation.by_model |= kind in (_STATE, _POINT)
        for note in tier.iterfind("ANNOTATION/*") if kind != _CONFIDENCE else ():
            name = note.get("ANNOTATION_ID", "")
            start, end = spans.get(name) or (0.0, 0.0)
            score = scores.get(name)
            code = Code(
                track,
                note.findtext("ANNOTATION_VALUE", ""),
                start,
                start if kind == _POINT else end,
                f"annotation {name}",
                score=score if score is not None and score >= 0 else 1.0,
            )
            if name in spans:
                observation.add(code)
            else:
                observation.refuse(
                    code, "is not aligned with the media, so it has no time. Align it in ELAN."
                )
    return [observation]


def _spans(root: Element, path: Path) -> dict[str, tuple[float, float]]:
    """The time of each annotation that has one. On a dependent tier, it is the parent annotation's."""
    slots = {
        slot.get("TIME_SLOT_ID"): parse_number(value, f"{path}: time slot {slot.get('TIME_SLOT_ID')}") / 1000
        for slot in root.iter("TIME_SLOT")
        if (value := slot.get("TIME_VALUE"))
    }
    spans = {}
    for note in root.iter("ALIGNABLE_ANNOTATION"):
        first, last = note.get("TIME_SLOT_REF1"), note.get("TIME_SLOT_REF2")
        if first in slots and last in slots:
            spans[note.get("ANNOTATION_ID", "")] = slots[first], slots[last]
    children: dict[str | None, list[str]] = {}
    for note in root.iter("REF_ANNOTATION"):
        children.setdefault(note.get("ANNOTATION_REF"), []).append(note.get("ANNOTATION_ID", ""))
    timed = list(spans)
    for parent in timed:  # grows as it goes
        for child in children.pop(parent, []):
            spans[child] = spans[parent]
            timed.append(child)
    return spans


def render(recordings: Sequence[PreCodes], scheme: Scheme, path: Path) -> bytes:
    """One recording, with a tier for each behaviour and the confidence on a tier that depends on it."""
    (item,) = recordings
    facts = {"AUTHOR": CODER, "DATE": "2000-01-01T00:00:00Z", "FORMAT": "3.0", "VERSION": "3.0"}
    root = Element("ANNOTATION_DOCUMENT", facts | {_SCHEMA: "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"})
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if item.video:
        relative = item.video_from(path.parent)
        SubElement(
            header,
            "MEDIA_DESCRIPTOR",
            MEDIA_URL=item.video.absolute().as_uri(),
            RELATIVE_MEDIA_URL=relative if relative.startswith("../") else f"./{relative}",
            MIME_TYPE=mimetypes.guess_type(item.video)[0] or "video/*",
            TIME_ORIGIN=str(round(-1000 * item.offset)),
        )
    order, slots, count = SubElement(root, "TIME_ORDER"), [], 0
    for label in scheme.codes:
        kind = _POINT if label in scheme.points else _STATE
        tier = SubElement(root, "TIER", TIER_ID=label, LINGUISTIC_TYPE_REF=kind, ANNOTATOR=CODER)
        if label not in scheme.behaviours:
            continue
        scores = SubElement(
            root, "TIER", TIER_ID=f"confidence@{label}", LINGUISTIC_TYPE_REF=_CONFIDENCE, PARENT_REF=label
        )
        for start, end, score in item.milliseconds(label):
            count += 2
            note = _annotate(tier, "ALIGNABLE_ANNOTATION", label, ANNOTATION_ID=f"a{count - 1}")
            slots += [(start, "TIME_SLOT_REF1", note), (max(end, start + 1), "TIME_SLOT_REF2", note)]
            _annotate(
                scores,
                "REF_ANNOTATION",
                f"{score:.3f}",
                ANNOTATION_ID=f"a{count}",
                ANNOTATION_REF=f"a{count - 1}",
            )
    for number, (time, end_name, note) in enumerate(sorted(slots, key=lambda slot: slot[0]), 1):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
        note.set(end_name, f"ts{number}")
    SubElement(header, "PROPERTY", NAME="recording").text = item.name
    SubElement(header, "PROPERTY", NAME="description").text = NOTE
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)

    for kind in (_STATE, _POINT):
        SubElement(
            root,
            "LINGUISTIC_TYPE",
            LINGUISTIC_TYPE_ID=kind,
            TIME_ALIGNABLE="true",
            GRAPHIC_REFERENCES="false",
        )
    dependent = {
        "TIME_ALIGNABLE": "false",
        "GRAPHIC_REFERENCES": "false",
        "CONSTRAINTS": "Symbolic_Association",
    }
    SubElement(root, "LINGUISTIC_TYPE", dependent, LINGUISTIC_TYPE_ID=_CONFIDENCE)
    SubElement(
        root, "CONSTRAINT", STEREOTYPE="Symbolic_Association", DESCRIPTION="One for each parent annotation"
    )
    indent(root)
    file = io.BytesIO()
    ElementTree(root).write(file, encoding="UTF-8", xml_declaration=True)
    return file.getvalue()


def _annotate(tier: Element, kind: str, value: str, **attributes: str) -> Element:
    note = SubElement(SubElement(tier, "ANNOTATION"), kind, attributes)
    SubElement(note, "ANNOTATION_VALUE").text = value
    return note
