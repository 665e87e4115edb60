"""ELAN's .eaf files. A tier is a track, and an annotation's value is its label."""

import mimetypes
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from dyadscope import limits
from dyadscope.codes.observations import Code, Media, Observation
from dyadscope.codes.precodes import CODER, NOTE, CodingScheme, PreCodes
from dyadscope.errors import InputError, require
from dyadscope.io import numerals
from dyadscope.io.outputs import path_input
from dyadscope.io.study_settings import parse_number
from dyadscope.io.text import read_bytes
from dyadscope.media.probe import SOUND_SUFFIXES

# The types of the tiers that we write. ELAN has no points, so a point is an annotation of 1 ms.
_STATE, _POINT, _CONFIDENCE = (f"{CODER}-{kind}" for kind in ("state", "point", "confidence"))
CONFIDENCE_OF = "confidence@"  # starts the name of a tier of confidences
_STAMP = "pre-coded as"
_ASSOCIATION = "Symbolic_Association"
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
        observation.media.append(Media(_linked(link), 0 - origin / 1000))
    observation.stamp = root.findtext(f"HEADER/PROPERTY[@NAME='{_STAMP}']", "")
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
            label, end = note.findtext("ANNOTATION_VALUE", ""), start if kind == _POINT else end
            code = Code(track, label, start, end, f"annotation {name}").scored(scores.get(name))
            if name in spans:
                observation.add(code)
            else:
                observation.refuse(
                    code, "is not aligned with the media, so it has no time. Align it in ELAN."
                )
    return [observation]


def _linked(link: Element) -> str:
    """The linked video's path. ELAN does not percent-encode it, but other programs do."""
    path = link.get("MEDIA_URL", "").removeprefix("file://")
    is_plain = PurePosixPath(link.get("RELATIVE_MEDIA_URL", "")).name == PurePosixPath(path).name
    return path if is_plain else unquote(path)


def _spans(root: Element, path: Path) -> dict[str, tuple[float, float]]:
    """The time of each annotation that has one. Subdivisions share their parent's time evenly."""
    slots = {
        slot.get("TIME_SLOT_ID"): parse_number(value, f"{path}: time slot {slot.get('TIME_SLOT_ID')}") / 1000
        for slot in root.iter("TIME_SLOT")
        if (value := slot.get("TIME_VALUE"))
    }
    _align_subdivisions(root, slots)
    spans = {}
    for note in root.iter("ALIGNABLE_ANNOTATION"):
        first, last = note.get("TIME_SLOT_REF1"), note.get("TIME_SLOT_REF2")
        if first in slots and last in slots:
            spans[note.get("ANNOTATION_ID", "")] = slots[first], slots[last]
    children: dict[str | None, dict[Element, list[Element]]] = defaultdict(lambda: defaultdict(list))
    for tier in root.iter("TIER"):
        for note in tier.iter("REF_ANNOTATION"):
            children[note.get("ANNOTATION_REF")][tier].append(note)
    timed = list(spans)
    for parent in timed:  # grows as it goes
        for parts in children.pop(parent, {}).values():
            edges = _even_edges(*spans[parent], len(parts))
            for child, span in zip(_in_order(parts), pairwise(edges), strict=True):
                spans[child] = span
                timed.append(child)
    return spans


def _even_edges(start: float, end: float, parts: int) -> list[float]:
    return [*(round(start + (end - start) * part / parts, 6) for part in range(parts)), end]


def _in_order(parts: list[Element]) -> list[str]:
    """Sort the parts of a symbolic subdivision, each of which names the one before it."""
    after = {note.get("PREVIOUS_ANNOTATION"): note.get("ANNOTATION_ID", "") for note in parts}
    ordered: list[str] = []
    while name := after.pop(ordered[-1] if ordered else None, None):
        ordered.append(name)
    return ordered if len(ordered) == len(parts) else [note.get("ANNOTATION_ID", "") for note in parts]


def _align_subdivisions(root: Element, slots: dict[str | None, float]) -> None:
    """Give a time to each unaligned boundary between two that have one, on parent tiers first."""
    children = defaultdict(list)
    for tier in root.iter("TIER"):
        children[tier.get("PARENT_REF")].append(tier)
    tiers = children.pop(None, [])
    for parent in tiers:  # grows as it goes
        for tier in children.pop(parent.get("TIER_ID"), []):
            tiers.append(tier)
            notes = tier.iter("ALIGNABLE_ANNOTATION")
            after = {note.get("TIME_SLOT_REF1"): note.get("TIME_SLOT_REF2") for note in notes}
            for first in [slot for slot in after if slot in slots]:
                chain = [first, after.pop(first)]
                while chain[-1] not in slots and chain[-1] in after:
                    chain.append(after.pop(chain[-1]))
                if chain[-1] in slots:
                    edges = _even_edges(slots[first], slots[chain[-1]], len(chain) - 1)
                    slots.update(zip(chain, edges, strict=True))


def render(recordings: Sequence[PreCodes], scheme: CodingScheme, path: Path) -> bytes:
    """Write one recording, with a tier for each behaviour and a dependent tier for its confidence."""
    (item,) = recordings
    facts = {"AUTHOR": CODER, "DATE": "2000-01-01T00:00:00Z", "FORMAT": "3.0", "VERSION": "3.0"}
    root = Element("ANNOTATION_DOCUMENT", facts | {_SCHEMA: "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"})
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for file, starts in item.media:
        SubElement(
            header,
            "MEDIA_DESCRIPTOR",
            _links(file, path.parent),
            MIME_TYPE=_mime_type(file),
            TIME_ORIGIN=str(round(-1000 * starts)),
        )
    stamp = str(item.stamp({label: label for label in scheme.codes(item)}, scheme))
    order, slots, count = SubElement(root, "TIME_ORDER"), [], 0
    for label in scheme.codes(item):
        kind = _POINT if label in scheme.points else _STATE
        tier = SubElement(root, "TIER", TIER_ID=label, LINGUISTIC_TYPE_REF=kind, ANNOTATOR=CODER)
        if label not in scheme.behaviours and label not in item.bouts.labels:
            continue
        # Of all that a tier holds, only its name and its participant reach ELAN's text export.
        names = {"TIER_ID": CONFIDENCE_OF + label, "PARENT_REF": label, "PARTICIPANT": stamp}
        scores = SubElement(root, "TIER", names, LINGUISTIC_TYPE_REF=_CONFIDENCE, ANNOTATOR=CODER)
        for start, end, score in item.milliseconds(label):
            count += 2
            note = _annotate(tier, "ALIGNABLE_ANNOTATION", label, ANNOTATION_ID=f"a{count - 1}")
            slots += [(start, "TIME_SLOT_REF1", note), (max(end, start + 1), "TIME_SLOT_REF2", note)]
            ids = {"ANNOTATION_ID": f"a{count}", "ANNOTATION_REF": f"a{count - 1}"}
            _annotate(scores, "REF_ANNOTATION", f"{score:.3f}", **ids)
    for number, (time, end_name, note) in enumerate(sorted(slots, key=lambda slot: slot[0]), 1):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
        note.set(end_name, f"ts{number}")
    properties = {"recording": item.name, "description": NOTE, _STAMP: stamp, "lastUsedAnnotationId": count}
    for name, value in properties.items():
        SubElement(header, "PROPERTY", NAME=name).text = str(value)
    timed = {"TIME_ALIGNABLE": "true", "GRAPHIC_REFERENCES": "false"}
    dependent = timed | {"TIME_ALIGNABLE": "false", "CONSTRAINTS": _ASSOCIATION}
    for kind, attributes in ((_STATE, timed), (_POINT, timed), (_CONFIDENCE, dependent)):
        SubElement(root, "LINGUISTIC_TYPE", attributes, LINGUISTIC_TYPE_ID=kind)
    SubElement(root, "CONSTRAINT", STEREOTYPE=_ASSOCIATION, DESCRIPTION="One for each parent annotation")
    indent(root)
    return tostring(root, encoding="UTF-8", xml_declaration=True)


def _mime_type(file: Path) -> str:
    if file.suffix.lower() in SOUND_SUFFIXES:  # ELAN draws the waveform of the first type
        return "audio/x-wav" if file.suffix.lower() == ".wav" else "audio/*"
    return mimetypes.guess_type(file)[0] or "video/*"


def _links(video: Path, folder: Path) -> dict[str, str]:
    """The video's absolute and relative URLs. There is no relative one across Windows drives."""
    whole, relative = video.absolute().as_posix(), path_input(video, folder)
    links = {"MEDIA_URL": f"file:{whole}" if whole.startswith("//") else f"file:///{whole.lstrip('/')}"}
    if not PureWindowsPath(relative).anchor:
        links["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    return links


def _annotate(tier: Element, kind: str, value: str, **attributes: str) -> Element:
    note = SubElement(SubElement(tier, "ANNOTATION"), kind, attributes)
    SubElement(note, "ANNOTATION_VALUE").text = value
    return note
