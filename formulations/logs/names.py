"""The roles that a column of a log can have, and the names that each usually goes by."""

from collections.abc import Mapping, Sequence

from .dialect import plain
from .vendors import FIELDS

Names = Mapping[str, Sequence[str]]

# Likeliest first. The other names that vendors use stand at the *.
_USUAL = {
    "item": "item itemid object objectid objid obj content contentid movieid movie videoid video productid requesturi "
    "url requesturl * urloriginal uri path urlpath key cachekey lbn lba block blockid file fileid filename resource "
    "asset page request title product id",
    "user": "* user userid uid client clientid clientip cip remoteaddr remotehost ip ipaddress customerid deviceid "
    "viewer visitor area host",
    "host": "* vhost virtualhost urldomain authority host domain servername",
    "query": "* urlquery query",
    "range": "* contentrange range byterange rangestart",
    "time": "timestamp * time ts datetime unixtime epoch timestampms timems eventtime timelocal timeiso8601 createdat "
    "requestedat date day hour",
    "size": "size objectsize objsize itemsize filesize sizebytes sizeinbytes valuesize bodybytessent bytes bytessent * "
    "responsebytes contentlength sizekb sizekib sizemb sizemib sizegb sizegib",
    "rating": "rating stars score",
    "count": "count * requests requestcount views plays hits",
    "cache": "cache cacheid site siteid pop edge edgelocation * station server node cell",
    "status": "status statuscode httpstatus * response responsecode",
    "op": "* operation command cmd method",
    "method": "method httpmethod requestmethod * verb",
    "cache_status": "cachestatus * xcachestatus xcache cacheresult cachehit hit",
    "ttl": "* ttlseconds cachettl edgettl smaxage maxage",
    "cache_control": "* cachecontrol responsecachecontrol",
    "cacheable": "*",
}


def _names(role: str) -> list[str]:
    usual = _USUAL[role].split()
    of_vendors = [plain(name) for fields in FIELDS.values() for name in fields.get(role, "").split()]
    others = [name for name in dict.fromkeys(of_vendors) if name not in usual]
    return [name for word in usual for name in (others if word == "*" else [word])]


LOG_NAMES: Names = {role: _names(role) for role in _USUAL}


def known_names(usual: Names, given: Sequence[str] = ()) -> set[str]:
    named = {plain(part) for name in given for part in (name, *name.split("+")) if not part.isdigit()}
    return {name for names in usual.values() for name in names} | named - {""}
