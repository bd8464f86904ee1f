"""`--log-format`: the layout of access lines, from the format string of nginx, Apache or varnishncsa."""

import re

from ..errors import InputError
from .access import BARE_REQUEST, QUOTED, QUOTED_REQUEST, SYSLOG, WORD, Layout

# Apache's and varnishncsa's fields go by the names of nginx's variables.
_LETTERS = {
    "a": "remote_addr",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "D": "request_time",
    "h": "remote_addr",
    "H": "server_protocol",
    "I": "request_length",
    "l": "ident",
    "m": "request_method",
    "O": "bytes_sent",
    "p": "server_port",
    "q": "query_string",
    "r": "request",
    "s": "status",
    "t": "time_local",
    "T": "request_time",
    "u": "remote_user",
    "U": "uri",
    "v": "server_name",
    "V": "host",
}
_PREFIXES = {"i": "http_", "o": "sent_http_", "C": "cookie_", "e": "", "n": "", "x": ""}
# For the fields that hold spaces, or that may follow each other without a gap.
_SHAPES = {
    "host": r'[^/\s"]*?',
    "http_host": r'[^/\s"]*?',
    "server_name": r'[^/\s"]*?',
    "is_args": r"\??",
    "status": r"\d{3}|-",
    "time_local": r"\S+ [+-]\d{4}",
    "uri": r'[^?"]*?',
}
_TIME = r"%\{(?:[^{}]|\{\w+\})*\}t"
_FIELD = re.compile(
    rf"\$(?P<variable>\w+|\{{\w+\}})|(?P<time>{_TIME}(?:[ .]?{_TIME})*)"
    r"|%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<letter>\^..|[A-Za-z%])"
)


def layout_of(log_format: str) -> Layout:
    text = _unwrapped(log_format)
    pattern, names, done = "", [], 0
    for field in _FIELD.finditer(text):
        pattern += _literal(text[done : field.start()])
        done = field.end()
        if field["letter"] == "%":
            pattern += "%"
            continue
        name, quoted = _name(field), text[: field.start()].count('"') % 2 == 1
        if name == "request":
            pattern += QUOTED_REQUEST if quoted else BARE_REQUEST
            names += ["method", "url"]
            continue
        shape = _SHAPES.get(name, f"{QUOTED}?" if quoted else f"{WORD}|.*?")
        if field["time"]:
            shape = r"\S+" + r" +\S+" * field["time"].count(" ")
        elif field["letter"] == "q":
            shape = r'\?[^\s"]*|'
        elif name == "uri" and not quoted:
            shape = r'[^?\s"]*'
        pattern += rf"\[({shape})\]" if field["letter"] == "t" else f"({shape})"
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
    if not names:
        raise InputError(f"{log_format!r} has no field such as $request or %r; in a shell, put it in single quotes")
    whole = rf"^{SYSLOG}??{pattern}{_literal(text[done:])}\s*$"
    return Layout(whole, whole, names)


def _unwrapped(text: str) -> str:
    """The format alone, also if the whole directive was pasted."""
    if directive := re.fullmatch(r"(?s)\s*log_format\s+\S+\s+(?:escape=\w+\s+)?(.*?);?\s*", text):
        text = "".join(part[1:-1] for part in re.findall(rf"'[^']*'|\"{QUOTED}\"", directive[1]))
    elif directive := re.fullmatch(rf'(?is)\s*LogFormat\s+"({QUOTED})".*', text):
        text = directive[1]
    return text.replace('\\"', '"').replace("\\t", "\t").strip().removesuffix("\\n")


def _name(field: re.Match[str]) -> str:
    if field["variable"]:
        return field["variable"].strip("{}")
    if field["time"]:
        return "time"
    if field["argument"] and field["letter"] in _PREFIXES:
        return _PREFIXES[field["letter"]] + field["argument"].removeprefix("VCL_Log:").lower().replace("-", "_")
    return _LETTERS.get(field["letter"], "other")


def _literal(text: str) -> str:
    return re.sub(r"[^\w\s]", lambda mark: re.escape(mark[0]), text)
