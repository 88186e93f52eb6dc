"""The only code that knows stored bytes. It writes the newest format, and reads every one."""

from rating_worker.store.formats.format_3 import (
    Page,
    decode_account,
    decode_origin,
    decode_page,
    decode_standing,
    decode_totals,
    encode_accounts,
    encode_origin,
    encode_pages,
    encode_standings,
    encode_totals,
)

# One version number covers stored state, archives, and the fold's behaviour.
FORMAT_VERSION = 3

__all__ = [
    "FORMAT_VERSION",
    "Page",
    "decode_account",
    "decode_origin",
    "decode_page",
    "decode_standing",
    "decode_totals",
    "encode_accounts",
    "encode_origin",
    "encode_pages",
    "encode_standings",
    "encode_totals",
]
