"""Find the record boundaries of delimited text, which depend on its quoting."""

import cython
from cython.cimports.splitscore._kernels.arrays import Index, UInt8Array, UInt8Buffer


def scan_quotes(
    data: UInt8Buffer, delimiter: cython.uchar, has_backslash_escapes: cython.bint
) -> tuple[int, int, bool]:
    r"""Scan `data`, which starts at a record, with pyarrow's quoting rules.

    Return the offset after the last complete record; the offset of an unclosed quote, or -1; and
    whether that quote is unmatched, that is, closed on a later line in the middle of a field.

    `data` is normalized in place for pyarrow: spaces before an opening quote move after it, and
    with `has_backslash_escapes` a \" inside quotes becomes "".
    """
    # Byte values: 10 is a line feed, 32 a space, 34 a double quote and 92 a backslash.
    size: Index = data.shape[0]
    i: Index = 0
    record_end: Index = 0
    line_feed_end: Index = 0  # Preferred, because a bare carriage return may be part of a field.
    open_quote: Index = -1
    is_unmatched: cython.bint = False
    with cython.nogil:
        while i < size and not is_unmatched:
            if data[i] != 34:
                if _is_newline(data[i]):
                    record_end = i + 1
                    line_feed_end = record_end if data[i] == 10 else line_feed_end
                i += 1
                continue
            field_start: Index = i
            while field_start > record_end and data[field_start - 1] == 32 and delimiter != 32:
                field_start -= 1
            i += 1
            if field_start > record_end and data[field_start - 1] != delimiter:
                continue  # A literal quote inside an unquoted field, such as an inch mark.
            data[i - 1] = 32
            data[field_start] = 34
            open_quote = field_start
            is_multiline: cython.bint = False
            while i < size and (data[i] != 34 or (i + 1 < size and data[i + 1] == 34)):
                is_multiline |= _is_newline(data[i])
                is_escape: cython.bint = has_backslash_escapes and data[i] == 92 and i + 1 < size
                if is_escape and data[i + 1] == 34:
                    data[i] = 34
                i += 2 if data[i] == 34 or is_escape else 1
            if i < size:
                i += 1
                while i < size and data[i] == 32 and delimiter != 32:
                    i += 1
                ends_field: cython.bint = i == size or data[i] == delimiter or _is_newline(data[i])
                is_unmatched = is_multiline and not ends_field
                open_quote = open_quote if is_unmatched else -1
    return line_feed_end or record_end, open_quote, is_unmatched


def count_byte(data: UInt8Array, byte: cython.uchar) -> int:
    count: cython.uint = 0
    with cython.nogil:
        for i in range(data.shape[0]):
            count += data[i] == byte
    return int(count)


def _is_newline(byte: cython.uchar) -> cython.bint:
    return byte == 10 or byte == 13
