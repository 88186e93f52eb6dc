"""Writes workbooks with real number, date and time cells."""

import io
import zipfile
from datetime import date, time
from xml.sax.saxutils import escape

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'
STYLES = '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="20"/></cellXfs>'


def zipped(parts):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return packed.getvalue()


def xlsx(more_rows="", merged="", **sheets):
    def cell(place, value):
        if isinstance(value, date):
            return f'<c r="{place}" s="1"><v>{(value - date(1899, 12, 30)).days}</v></c>'
        if isinstance(value, time):
            return f'<c r="{place}" s="2"><v>{(value.hour * 60 + value.minute) / 1440}</v></c>'
        if not isinstance(value, str):
            return f'<c r="{place}"><v>{value}</v></c>'
        if value.startswith("#"):
            return f'<c r="{place}" t="e"><v>{value}</v></c>'
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'

    def sheet(rows):
        body = "".join(
            f'<row r="{n}">'
            + "".join(cell(f"{chr(65 + i)}{n}", it) for i, it in enumerate(row) if it is not None)
            + "</row>"
            for n, row in enumerate(rows, 1)
        )
        merges = merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
        return f"<worksheet {MAIN}><sheetData>{body}{more_rows}</sheetData>{merges}</worksheet>"

    def links(kind, targets):
        each = (
            f'<Relationship Id="r{n}" Type="{RELATIONS}/{kind}" Target="{target}"/>'
            for n, target in enumerate(targets, 1)
        )
        return f"<Relationships {PACKAGE}>{''.join(each)}</Relationships>"

    names = "".join(
        f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, name in enumerate(sheets, 1)
    )
    files = {f"worksheets/sheet{n}.xml": sheet(it) for n, it in enumerate(sheets.values(), 1)}
    book = f'<workbook {MAIN} xmlns:r="{RELATIONS}"><sheets>{names}</sheets></workbook>'
    return zipped(
        {
            "_rels/.rels": links("officeDocument", ["xl/workbook.xml"]),
            "xl/workbook.xml": book,
            "xl/_rels/workbook.xml.rels": links("worksheet", files),
            "xl/styles.xml": f"<styleSheet {MAIN}>{STYLES}</styleSheet>",
            **{f"xl/{name}": text for name, text in files.items()},
        }
    )


def ods(rows, more_rows=""):
    def cell(value):
        if isinstance(value, date):
            kind = f'"date" office:date-value="{value}"'
        elif isinstance(value, time):
            kind = f'"time" office:time-value="PT{value:%HH%MM%SS}"'
        else:
            kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{escape(str(value))}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    table = f'<table:table table:name="Games">{body}{more_rows}</table:table>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{table}</office:document-content>",
        }
    )
