"""Latitude and longitude as a point on the unit sphere, where 179° east is next to 179° west."""

from dataclasses import replace

import numpy as np

from training.data import names
from training.data.tables.roles import Role

AXES = 3
_LIMITS = {"latitude": (-90, 90), "longitude": (-180, 360)}


def with_places(roles: dict[str, Role]) -> dict[str, Role]:
    """Give each longitude its latitude, if the names pair up and the values can be degrees."""
    found = {}
    for name, role in roles.items():
        if (coordinate := names.coordinate_in(name)) and role.span:
            low, high = _LIMITS[coordinate.kind]
            if low <= role.span[0] and role.span[1] <= high:
                found[coordinate] = name
    paired = dict(roles)
    for coordinate, name in found.items():
        latitude, column = found.get(coordinate._replace(kind="latitude")), roles[name].column
        if coordinate.kind == "longitude" and latitude and column:
            place = column.model_copy(update={"latitude": latitude, "width": 1 + AXES})
            paired[name] = replace(roles[name], column=place)
    return paired


def on_the_sphere(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """From two (rows, 1) arrays of degrees to x, y and z. A place needs both."""
    north, east = np.radians(latitudes + 0 * longitudes), np.radians(longitudes)
    return np.hstack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
