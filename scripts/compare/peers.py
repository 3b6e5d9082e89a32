"""The other tools, each set up to do its best. Connecting and importing are not timed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import duckdb_extension_spatial
import numpy as np
import pandas  # noqa: F401  (pyarrow would otherwise import it in the middle of a timed run)
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

GROUP_ROWS = 32_768
# Up to this many polygons, a filter for each one's box makes DuckDB skip row groups.
FEW_POLYGONS = 100


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.load_extension(str(next(Path(duckdb_extension_spatial.__path__[0]).rglob("*.duckdb_extension"))))
    return connection.execute("SET enable_progress_bar = false")


class DuckDB:
    stored = "duckdb.parquet"

    def __init__(self, folder: Path) -> None:
        self.csv, self.store, self.run = folder / "points.csv", folder / self.stored, connect_duckdb().sql

    def build(self) -> None:
        curve = "ST_Hilbert(longitude, latitude, ST_Extent(ST_MakeEnvelope(-126, 23, -65, 51)))"
        options = f"COMPRESSION zstd, PARQUET_VERSION v2, ROW_GROUP_SIZE {GROUP_ROWS}"
        self.run(f"COPY (FROM '{self.csv}' ORDER BY {curve}) TO '{self.store}' ({options})")

    def query(self, polygons: Path, result: Path) -> None:
        self.run("SET preserve_insertion_order = false; SET parquet_metadata_cache = true")
        holds = "ST_Intersects(geometry, ST_Point(longitude, latitude))"
        select = f"SELECT points.*, zip FROM '{self.store}' points JOIN '{polygons}' ON {holds}"
        if pq.read_metadata(polygons).num_rows <= FEW_POLYGONS:
            table = pq.read_table(polygons)
            boxes = shapely.bounds(shapely.from_wkb(table["geometry"])).tolist()
            near = " UNION ALL ".join(
                f"SELECT *, '{zip_code}' AS near FROM '{self.store}' "
                f"WHERE longitude BETWEEN {west} AND {east} AND latitude BETWEEN {south} AND {north}"
                for zip_code, (west, south, east, north) in zip(table["zip"].to_pylist(), boxes, strict=True)
            )
            # A plain equality would be planned as a hash join, which loses the prepared polygons.
            same = "starts_with(near, zip) AND starts_with(zip, near)"
            select = f"SELECT points.* EXCLUDE near, zip FROM ({near}) points JOIN '{polygons}' ON {holds} WHERE {same}"
        self.run(f"COPY ({select}) TO '{result}'")


class SedonaDB:
    stored = "sedonadb.parquet"

    def __init__(self, folder: Path) -> None:
        import sedonadb

        self.csv, self.store, self.db = folder / "points.csv", folder / self.stored, sedonadb.connect()

    def build(self) -> None:
        self.db.read.csv(str(self.csv)).to_view("dump")
        located = "SELECT * EXCEPT (longitude, latitude), ST_Point(longitude, latitude, 4326) AS geometry FROM dump"
        ordered = self.db.sql(f"SELECT * FROM ({located}) ORDER BY sd_order(geometry)")
        ordered.to_parquet(self.store, geoparquet_version="2.0", max_row_group_size=GROUP_ROWS, compression="zstd(1)")

    def query(self, polygons: Path, result: Path) -> None:
        self.db.read_parquet(self.store).to_view("points")
        self.db.read_parquet(polygons).to_view("areas")
        select = "SELECT points.*, zip FROM points JOIN areas ON ST_Intersects(points.geometry, areas.geometry)"
        if pq.read_metadata(polygons).num_rows == 1:
            # Only a constant makes it skip row groups.
            box = shapely.from_wkb(pq.read_table(polygons)["geometry"])[0].envelope
            select += f" WHERE ST_Intersects(points.geometry, ST_GeomFromText('{box}', 4326))"
        self.db.sql(select).to_parquet(result, compression="snappy")


class Shapely(DuckDB):
    """No product, but a script for this one job: prepared GEOS over the row groups of DuckDB's sorted file."""

    def query(self, polygons: Path, result: Path) -> None:
        areas, footer, own = pq.read_table(polygons), pq.read_metadata(self.store), threading.local()
        wkb = areas["geometry"].to_numpy()
        tree = shapely.STRtree(shapely.from_wkb(wkb))
        boxes, axes = shapely.bounds(tree.geometries), [footer.schema.names.index(n) for n in ("longitude", "latitude")]

        def box_of(group: int) -> list[float]:
            x, y = (footer.row_group(group).column(axis).statistics for axis in axes)
            return [x.min, y.min, x.max, y.max]

        def join(group: int, near: np.ndarray) -> pa.Table:
            points = pq.ParquetFile(self.store, metadata=footer).read_row_group(group, use_threads=False)
            xs, ys = (points.column(axis).to_numpy() for axis in axes)
            # A prepared polygon belongs to one thread. The next row group meets much the same ones.
            earlier, own.shapes, hits = getattr(own, "shapes", {}), {}, []
            for area, (west, south, east, north) in zip(near, boxes[near], strict=True):
                shape = own.shapes[area] = earlier[area] if area in earlier else shapely.from_wkb(wkb[area])
                shapely.prepare(shape)
                (boxed,) = np.nonzero((west <= xs) & (xs <= east) & (south <= ys) & (ys <= north))
                hits.append(boxed[shapely.intersects_xy(shape, xs[boxed], ys[boxed])])
            ids = areas["zip"].take(np.repeat(near, list(map(len, hits))))
            return points.take(np.concatenate(hits)).append_column("zip", ids)

        group, area = tree.query(shapely.box(*np.transpose([box_of(group) for group in range(footer.num_row_groups)])))
        touched, starts = np.unique(group, return_index=True)
        schema = footer.schema.to_arrow_schema().append(areas.schema.field("zip"))
        with (
            pq.ParquetWriter(result, schema, use_dictionary=["zip"]) as file,
            ThreadPoolExecutor(pa.cpu_count()) as pool,
        ):
            for rows in pool.map(join, touched.tolist(), np.split(area, starts[1:])):
                file.write_table(rows)


PEERS = {"shapely": Shapely, "duckdb": DuckDB, "sedonadb": SedonaDB}
