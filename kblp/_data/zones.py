"""Time zones, by the names that a model file holds: "Asia/Tokyo", or an offset such as "+09:00"."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from kblp._util.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def zone_name(zone: tzinfo | None) -> str | None:
    """Name a zone of zoneinfo, pytz or dateutil, or a fixed offset. None stands for UTC."""
    if zone is None:
        return None
    offset = zone.utcoffset(None)
    if offset is not None:
        return str(timezone(offset)).removeprefix("UTC") or None
    # The three libraries keep the name under `key`, under `zone`, and in the path of a file.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    try:
        zone_of(name)
    except InputError:
        raise InputError(
            f"the time zone {zone!r} has no name that a model could keep; "
            "convert the dates to a named zone, such as 'Asia/Tokyo'"
        ) from None
    return str(name)


def zone_of(name: str | None) -> tzinfo:
    """Return the zone that `zone_name` named."""
    if name is None:
        return UTC
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"the time zone {name!r} is not known here; if it is a real one, upgrade tzdata"
        ) from None


def days_of(moment: datetime, zone: str | None = None) -> float:
    """Return a moment in days since 1970 UTC. With no zone of its own, it is read in `zone`."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone_of(zone))
    return (moment - _EPOCH) / timedelta(days=1)


def moment_of(days: float, zone: str | None) -> datetime:
    """Undo `days_of`, to the microsecond. A moment of UTC has no zone of its own."""
    moment = (_EPOCH + timedelta(days=days)).astimezone(zone_of(zone))
    return moment if zone else moment.replace(tzinfo=None)


def clock_time(days: float, zone: str | None) -> datetime:
    """Return what a clock in `zone` shows at a moment, to the second."""
    moment = _EPOCH + timedelta(seconds=round(timedelta(days=1).total_seconds() * days))
    return moment.astimezone(zone_of(zone)).replace(tzinfo=None)
