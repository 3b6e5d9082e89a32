"""Holds every EPSG system that pointsieve accepts against PROJ, and lists those that are off by more than it says.

    python scripts/crs_survey.py POINTSIEVE [CODE...]

Each system is tried at three places in its area of use. Where the registry has several shifts for a datum, any will do.
"""

import contextlib
import math
import re
import subprocess
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import pyproj
from pyproj.enums import PJType
from pyproj.transformer import AreaOfInterest, TransformerGroup

TOLERATED_METRES = 2.0
# No datum lies farther than this from WGS 84, which is all that "100 m or more" promises.
FARTHEST_DATUM_METRES = 3000.0
EARTH = pyproj.Geod(ellps="WGS84")

pyproj.network.set_network_enabled(False)
warnings.filterwarnings("ignore", "Best transformation")


@cache
def shifts(geographic: str, area: tuple[float, ...]) -> list[pyproj.Transformer]:
    # Over a whole datum, PROJ may fail on a shift that it lists.
    for region in (None, AreaOfInterest(*area)):
        with contextlib.suppress(pyproj.exceptions.ProjError):
            group = TransformerGroup(geographic, 4326, always_xy=True, allow_superseded=True, area_of_interest=region)
            return group.transformers
    return [pyproj.Transformer.from_crs(geographic, 4326, always_xy=True)]


def survey(program: str, code: str) -> tuple[str, str]:
    crs = pyproj.CRS.from_epsg(code)
    base = crs.geodetic_crs
    if crs.area_of_use is None or base is None or base.prime_meridian is None:
        return "untried", code
    west, south, east, north = crs.area_of_use.bounds
    meridian = math.degrees(base.prime_meridian.longitude * base.prime_meridian.unit_conversion_factor)
    unit = math.degrees(base.axis_info[0].unit_conversion_factor)
    width = (east - west) % 360 or 360
    places = [
        (((west + width * across - meridian + 180) % 360 - 180) / unit, (south + (north - south) * up) / unit)
        for across, up in [(0.5, 0.5), (0.3, 0.6), (0.7, 0.35)]
    ]
    try:
        projection = pyproj.Transformer.from_crs(base, crs, always_xy=True)
        text = "x,y\n" + "".join("{!r},{!r}\n".format(*projection.transform(*place)) for place in places)
    except pyproj.exceptions.ProjError:
        return "untried", code
    line = [program, "query", "-", "--crs", f"EPSG:{code}", "--bbox", "-180,-90,180,90", "--keep-unmatched"]
    done = subprocess.run(line, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        return "refused", code
    found = [[float(cell or "nan") for cell in row.split(",")[-2:]] for row in done.stdout.splitlines()[1:]]
    stated = re.search(r"off by about (\d+) m", done.stderr)
    allowed = FARTHEST_DATUM_METRES if "or more" in done.stderr else float(stated[1]) if stated else TOLERATED_METRES

    def error(datum: pyproj.CRS, east: float) -> float:
        def apart(shift: pyproj.Transformer) -> float:
            theirs = [shift.transform(x + east, y) for x, y in places]
            metres = [EARTH.inv(*one, *ours)[2] for one, ours in zip(theirs, found, strict=True)]
            return max(each if math.isfinite(each) else math.inf for each in metres)

        # PROJ's guess of no shift counts only where it knows none.
        listed = shifts(datum.to_string(), (xs[0], ys[0], xs[-1], ys[-1]))
        return min(map(apart, [shift for shift in listed if shift.accuracy >= 0] or listed), default=math.inf)

    xs, ys = (sorted(round(place[axis]) for place in found if math.isfinite(sum(place))) or [0] for axis in (0, 1))
    metres = error(base, 0)
    if metres > allowed and meridian and unit == 1:
        # The finer shifts are listed only for the same datum's system that counts from Greenwich.
        with contextlib.suppress(pyproj.exceptions.CRSError):
            metres = min(metres, error(pyproj.CRS(base.name.split(" (")[0]), meridian))
    return ("right", code) if metres <= allowed else ("wrong", f"{code} {crs.name}: {metres:.1f} m, not {allowed:.0f}")


def main(program: str, codes: list[str]) -> int:
    kinds = [PJType.PROJECTED_CRS, PJType.GEOGRAPHIC_2D_CRS]
    codes = codes or sorted((code for kind in kinds for code in pyproj.get_codes("EPSG", kind, True)), key=int)
    counts: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for outcome, description in pool.map(partial(survey, program), codes, chunksize=50):
            counts[outcome] += 1
            if outcome == "wrong":
                print(description, flush=True)
    print(dict(counts))
    return int(counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
