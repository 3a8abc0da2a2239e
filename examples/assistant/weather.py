"""Current weather from Open-Meteo, which needs no key."""

from typing import Annotated, Any

import httpx2
from pydantic import Field

from signoff.tools import ToolError

PLACES_URL = "https://geocoding-api.open-meteo.com/v1/search"
FORECAST_URL = "https://api.open-meteo.com/v1/forecast"
MEASURES = ["temperature_2m", "apparent_temperature", "relative_humidity_2m", "wind_speed_10m"]
# By WMO weather code.
SKIES = {
    "clear": (0, 1),
    "partly cloudy": (2,),
    "overcast": (3,),
    "fog": (45, 48),
    "drizzle": (51, 53, 55),
    "freezing drizzle or rain": (56, 57, 66, 67),
    "rain": (61, 63, 65, 80, 81, 82),
    "snow": (71, 73, 75, 77, 85, 86),
    "thunderstorm": (95, 96, 99),
}


def get_weather(city: Annotated[str, Field(min_length=2, max_length=100)]) -> dict[str, Any]:
    """Get a city's weather now: sky, temperature, humidity and wind. Use when asked what it is like outside.

    Args:
        city: Its name in English, such as "Beijing" or "Paris, Texas".
    """
    # The service leaves out what is empty or zero: the results, or a latitude on the equator.
    places = fetch(PLACES_URL, name=city, count=1).get("results")
    if not places:
        raise ToolError(f"No place is called {city!r}. Try its English name, or a larger city nearby.")
    place = places[0]
    weather = fetch(
        FORECAST_URL,
        latitude=place.get("latitude", 0),
        longitude=place.get("longitude", 0),
        current=",".join([*MEASURES, "weather_code"]),
    )
    now, units = weather["current"], weather["current_units"]
    return {
        "place": ", ".join(place[part] for part in ("name", "admin1", "country") if part in place),
        "sky": next((sky for sky, codes in SKIES.items() if now["weather_code"] in codes), "not reported"),
        **{name: f"{now[name]} {units[name]}" for name in MEASURES if now[name] is not None},
        "source": "Open-Meteo.com",
    }


def fetch(url: str, **query: Any) -> Any:
    response = httpx2.get(url, params=query, timeout=4)
    if response.status_code == 400:
        raise ToolError(f"Open-Meteo refused the request: {response.json()['reason']}")
    # Signoff tries a read again after a timeout, a 429 or a 5xx.
    return response.raise_for_status().json()
