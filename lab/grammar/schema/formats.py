"""The values of `format` that are enforced. The standard lets any other be a mere annotation."""

from typing import NamedTuple


class Format(NamedTuple):
    patterns: tuple[str, ...]
    """Each matches only valid strings. The first that fits a string's lengths is used."""
    outline: str
    """It matches every valid string, so what it doesn't match is surely invalid."""
    compact: str
    """Only valid strings, with a small automaton, for when it must be combined with other keywords."""
    longest: int | None
    """The length up to which `compact` is right."""


def _format(*patterns: str, outline: str, compact: str = "", longest: int | None = None) -> Format:
    anchored = tuple(f"^({pattern})$" for pattern in patterns)
    return Format(anchored, outline, f"^({compact})$" if compact else anchored[0], longest)


_DATE = (
    r"[1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29"
)
_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_CLOCK = r"T(#H(#M(#S)?)?|#M(#S)?|#S)"
_DURATION = f"P((#Y(#M(#D)?)?|#M(#D)?|#D)({_CLOCK})?|{_CLOCK}|#W)".replace("#", r"\d{1,6}")

_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"
_GROUP = "[0-9a-fA-F]{1,4}"
_MAIL_LABEL = r"[A-Za-z0-9]{1,30}(-[A-Za-z0-9]{1,30})?"
_ANY_LABEL = r"[A-Za-z0-9]+(-[A-Za-z0-9]+)*"
_HOST_LABEL = r"[A-Za-z0-9](-?[A-Za-z0-9]){0,20}"  # six of them stay within a name's 253 characters
_PERCENT = "%[0-9a-fA-F]{2}"
_POINTER = "(/([^/~]|~[01])*)*"
_VARIABLE = r"\w+(\.\w+)*(:[1-9]\d{0,2}|\*)?"


def _ipv6() -> str:
    """Eight groups, or fewer around a double colon. The last two may be an IPv4 address."""
    forms = [f"({_GROUP}:){{7}}{_GROUP}", f"(({_GROUP}:){{6}}|::({_GROUP}:){{0,5}}){_IPV4}"]
    for before in range(8):
        head = f"({_GROUP}:){{{before}}}:" if before else "::"
        forms.append(f"{head}({_GROUP}(:{_GROUP}){{0,{6 - before}}})?" if before < 7 else head)
    return "|".join(forms)


def _uri(letters: str, *, relative: bool, compact: bool = False, bounded: bool = False) -> str:
    """RFC 3986's syntax. If `bounded`, it stays within the 2,083 characters that Pydantic's URLs may have."""
    short, long = ("{0,60}", "{0,200}") if bounded else ("*", "*")
    plain = rf"{letters}.~!$&'()*+,;=\-"
    rest = f"([{plain}:@/?]|{_PERCENT}){long}"
    host = f"[{plain}]{short}"
    if not compact:
        host = rf"(([{plain}:]|{_PERCENT}){short}@)?({host}|\[({_ipv6()})\])"
    authority = rf"//{host}(:\d{'*' if compact else '{0,5}'})?([/?]{rest})?"
    start = f"([{plain}:@?]|{_PERCENT}){rest}"
    scheme = f"[A-Za-z][A-Za-z0-9+.-]{short}:"
    if relative:
        first_segment = f"([{plain}@]|{_PERCENT})"
        path = rf"{first_segment}{first_segment}{short}([/?]{rest})?|\?{rest}"
        return f"(({scheme})?({authority}|/({start})?)|{scheme}({start})?|{path})?(#{rest})?"
    return f"{scheme}({authority}|/?({start})?)(#{rest})?"


def _uri_format(letters: str, *, relative: bool) -> Format:
    return _format(
        _uri(letters, relative=relative),
        _uri(letters, relative=relative, bounded=True),
        outline="^[^ ]*$" if relative else "^[A-Za-z][A-Za-z0-9+.-]*:[^ ]*$",
        compact=_uri(letters, relative=relative, compact=True),
    )


_HOSTNAME = _format(
    rf"{_HOST_LABEL}(\.{_HOST_LABEL}){{0,5}}",
    outline=r"^[\w.-]+$",
    compact=rf"{_ANY_LABEL}(\.{_ANY_LABEL})*",
    longest=63,
)
_EMAIL = _format(
    r"[\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@(" + _MAIL_LABEL + r"\.){1,3}[A-Za-z]{2,12}",
    outline="@",
    compact=rf"[\w+-]+(\.[\w+-]+)*@({_ANY_LABEL}\.)+[A-Za-z]{{2,}}",
    longest=254,
)
_INTERNATIONAL = r"\w\u00a1-\ud7ff"

FORMATS = {
    "date": _format(_DATE, outline=r"^\d{4}-\d\d-\d\d$"),
    "time": _format(_TIME, outline=r"^\d\d:\d\d:\d\d"),
    "date-time": _format(f"({_DATE})T{_TIME}", outline=r"^\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d"),
    "duration": _format(_DURATION, outline="^[+-]?P"),
    "uuid": _format(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", outline=r"^[\w-]{36,}$"),
    "ipv4": _format(_IPV4, outline=r"^\d+(\.\d+){3}$"),
    "ipv6": _format(_ipv6(), outline="^[0-9a-fA-F]*:[0-9a-fA-F]*:"),
    "email": _EMAIL,
    "idn-email": _EMAIL,
    "hostname": _HOSTNAME,
    "idn-hostname": _HOSTNAME,
    "uri": _uri_format(r"\w", relative=False),
    "uri-reference": _uri_format(r"\w", relative=True),
    "iri": _uri_format(_INTERNATIONAL, relative=False),
    "iri-reference": _uri_format(_INTERNATIONAL, relative=True),
    "uri-template": _format(
        rf"([\w!#$&(-/:;=?@\[\]~]|{_PERCENT}|\{{[+#./;?&]?{_VARIABLE}(,{_VARIABLE})*\}})*", outline=""
    ),
    "json-pointer": _format(_POINTER, outline="^(/|$)"),
    "relative-json-pointer": _format(rf"(0|[1-9]\d{{0,5}})(#|{_POINTER})", outline=r"^\d"),
}

WRITTEN_IN_PLACE = ("date", "time", "date-time", "uuid", "ipv4", "email")
"""These get no rule of their own: stored studies depend on their grammars' text."""
