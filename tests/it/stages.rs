//! A query's stages around its scan: joins, added columns, `--having` and `--top`; and tables as sources.

use crate::support::Sandbox;

const ZONES: &str = "--polygons squares.csv --id zone";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let square = |x: u8| format!("\"POLYGON(({x} 0,{0} 0,{0} 1,{x} 1,{x} 0))\"", x + 1);
    sandbox.write(
        "squares.csv",
        format!("zone,count,geometry\n01,7,{}\n02,8,{}\n03,9,{}\n", square(0), square(2), square(4)),
    );
    sandbox.write(
        "trips.csv",
        "device,time,lon,lat,end_x,end_y,fare,kind\n\
         a,2024-03-01T23:00:00Z,0.5,0.5,2.5,0.5,10,cash\n\
         a,2024-03-01T23:10:00Z,0.6,0.5,0.7,0.5,20,Card\n\
         b,2024-03-02T08:00:00Z,0.7,0.5,9,9,60,kind\n\
         b,2024-03-02T09:00:00Z,2.5,0.5,,,,card\n",
    );
    sandbox.ok("build trips.csv -o store");
    sandbox
}

/// The same on the store and on the raw file.
fn answer(sandbox: &Sandbox, line: &str) -> String {
    let [stored, raw] =
        ["store", "trips.csv"].map(|source| sandbox.ok(&line.replace("SOURCE", source)).lines().join(" "));
    assert_eq!(stored, raw, "{line}");
    stored
}

#[test]
fn a_join_gives_points_or_areas_the_columns_of_a_table() {
    let sandbox = sandbox();
    sandbox.write("people.csv", "zone,people\n01,6\n03,0\n");
    let rates = format!("query SOURCE {ZONES} --count --join people.csv --on zone --add 'count / people as rate'");
    assert_eq!(answer(&sandbox, &rates), "zone,people,count,rate 01,6,3,0.5 02,,1, 03,0,0,");
    // As a spreadsheet saves it.
    sandbox.write("people.csv", "zone;people\n1;6,0\n3;0\n");
    assert_eq!(answer(&sandbox, &rates), "zone,people,count,rate 01,6,3,0.5 02,,1, 03,0,0,");
    sandbox.write("people.csv", "zone,people\nA,6\n");
    sandbox.ok(&rates.replace("SOURCE", "store")).says(&["warning: people.csv: no row was joined"]);
    sandbox.write("fleet.csv", "device,fare,owner\na,2,Ann\nc,3,Cy\n");
    let joined = "query SOURCE --join fleet.csv --on device";
    assert_eq!(
        answer(&sandbox, &format!("{joined} --by owner --agg 'sum(fare * joined_fare) as x'")),
        "owner,count,x Ann,2,60 ,2,"
    );
    assert_eq!(answer(&sandbox, &format!("{joined} --where 'owner is null' --count")), "2");
    sandbox.fails("query store --join fleet.csv --on device -o fleet.csv", 2, &["cannot replace"]);
    sandbox.write("fleet.csv", "device,owner\na,Ann\na,Al\n");
    sandbox.fails("query store --join fleet.csv --on device", 1, &["fleet.csv", "\"a\" twice"]);
}

#[test]
fn the_later_stages_see_the_result_of_any_table() {
    let sandbox = sandbox();
    for (line, expected) in [
        (
            "query SOURCE AREAS --by device --agg median(fare) --order-by 'count desc' --top 1 --per zone",
            "zone,device,count,median_fare 01,a,2,15 02,b,1,",
        ),
        (
            "query SOURCE --by day(time) --agg 'percentile(fare, 0.25),max(fare)' --having 'max(fare) < 50'",
            "day(time),count,percentile_fare,max_fare 2024-03-01,2,12.5,20",
        ),
        (
            "query SOURCE --add 'fare * 2 as twice' --having 'twice > 30' --order-by twice --limit 1 --columns device",
            "device,twice a,40",
        ),
        (
            "visits SOURCE AREAS --add 'departed - arrived as dwell' --having 'dwell > 0' --columns device",
            "device,zone,dwell a,01,600",
        ),
        (
            "query SOURCE --by month_of_year(time) --agg 'count(distinct device) as n, max(time - 2024-03-02) as last' --having count(*)>1",
            "month_of_year(time),count,n,last 3,4,2,32400",
        ),
        ("flows SOURCE AREAS --add 'count * 2 as twice'", "from_zone,to_zone,count,distinct_device,twice 01,02,1,1,2"),
        ("query SOURCE AREAS --count --by 'area(end_x, end_y) as to'", "zone,to,count 01,01,1 01,02,1 01,,1 02,,1"),
        ("query SOURCE AREAS --polygon-columns count --count --limit 1", "zone,polygon_count,count 01,7,3"),
        ("query SOURCE --where 'hour_of_day(time) = 18 and kind ilike c%d' --timezone America/New_York --count", "1"),
    ] {
        assert_eq!(answer(&sandbox, &line.replace("AREAS", ZONES)), expected, "{line}");
    }
}

#[test]
fn every_result_can_be_asked_again() {
    let sandbox = sandbox();
    for file in ["a.csv", "a.parquet", "a.arrow", "a.geojson"] {
        sandbox.ok(&format!("query store {ZONES} --count --polygon-geometry -o {file}"));
        assert_eq!(
            sandbox.ok(&format!("query {file} --where 'count > 0' --columns zone")).lines(),
            ["zone", "01", "02"]
        );
    }
    sandbox.ok("nearest store --from trips.csv -o near.csv");
    assert_eq!(sandbox.ok("query near.csv --agg max(distance_m)").lines()[1], "4,0");
    let piped = sandbox.run_with("", "query - --agg sum(n)", b"n\n1\n2\n").succeeded();
    assert_eq!(piped.lines(), ["count,sum_n", "2,3"]);

    sandbox.fails("query a.csv --bbox 0,0,1,1", 1, &["a.csv", "no longitude"]);
    sandbox.fails("query a.csv trips.csv", 1, &["a.csv", "no longitude"]);
    sandbox.fails("query a.csv -o b.geojson", 1, &["a.csv", "no position"]);
    sandbox.write("bare.csv", "1.5,2.5\n3.5,4.5\n");
    sandbox.fails("query bare.csv --count", 1, &["--no-header"]);
}

#[test]
fn what_would_be_wrong_is_refused() {
    let sandbox = sandbox();
    sandbox.fails("query store --where 'kind != kind'", 2, &["\"kind\" for the column", "'kind' for the value"]);
    assert_eq!(answer(&sandbox, "query SOURCE --where 'kind != \"kind\" or fare != fare' --count"), "0");
    sandbox.fails("query store --add 'fare * 9223372036854775807 as x'", 1, &["overflows"]);
    sandbox.fails("query store --add 'fare + 1 as fare'", 2, &["already"]);
    sandbox.fails("query store --where 'max(fare) > 1'", 2, &["--agg", "--having"]);
    sandbox.fails("delete store --where 'month(time) < 3'", 1, &["2024-03", "month_of_year"]);
    sandbox.fails("query store --add 'week(time) as w' --having w=9", 1, &["2024-W09"]);
    sandbox.fails("query store --order-by '2 desc'", 2, &["same for every row"]);
    sandbox.write("years.csv", "id,2020\n2,8\n");
    sandbox.fails("query years.csv --add '2020 / id as x'", 2, &["two ways"]);
    assert_eq!(sandbox.ok("query years.csv --add '\"2020\" / id as x, 02020 / id as y'").lines()[1], "2,8,4,1010");
    sandbox.fails("query store --top 1 --per device", 2, &["--order-by"]);
    sandbox.fails("delete store --where 'kind > 5'", 1, &["pointsieve build --type"]);
}

#[test]
fn a_flag_names_the_polygons_column() {
    let sandbox = sandbox();
    sandbox.write(
        "two.csv",
        "name,small,large\nA,\"POLYGON((0 0,1 0,1 1,0 1,0 0))\",\"POLYGON((0 0,9 0,9 1,0 1,0 0))\"\n",
    );
    sandbox.fails("query store --polygons two.csv --count", 1, &["--polygons-geometry"]);
    sandbox.ok("query two.csv -o two.parquet");
    for file in ["two.csv", "two.parquet"] {
        let count =
            |column| sandbox.ok(&format!("query store --polygons {file} --polygons-geometry {column} --count")).count();
        assert_eq!(["small", "large"].map(count), [3, 4]);
    }
}

#[test]
fn an_expression_deletes_what_it_selects_and_can_stand() {
    let sandbox = sandbox();
    sandbox.ok("delete store --where 'hour_of_day(time) > 22 and fare / 2 > end_x * 10' --standing");
    assert_eq!(sandbox.ok("query store --columns fare").sorted_rows(), ["\"\"", "10", "60"]);
    sandbox.write("more.csv", sandbox.read("trips.csv").replace("2024", "2025"));
    sandbox.ok("build more.csv -o store --append").says(&["1 row left out"]);
}

#[test]
fn the_hours_of_a_build_s_condition_are_those_of_its_clocks() {
    let sandbox = Sandbox::new();
    sandbox.write("local.csv", "n,time,lon,lat\n1,2024-01-05 10:00,1,1\n2,2024-01-05 05:00,1,1\n");
    sandbox.ok("build local.csv -o store --where hour_of_day(time)=10 --input-timezone America/New_York");
    assert_eq!(sandbox.ok("query store --columns n").lines(), ["n", "1"]);
}

#[test]
fn a_test_of_a_column_prunes_from_inside_any_condition() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", crate::support::random_points(0..20_000));
    sandbox.ok("build in.csv -o store --sort none --block-rows 100");
    for condition in [
        "row < 300 and lon * 2 > lat",
        "not (row >= 300 or lon * 2 <= lat)",
        "(300 > row and abs(lon) > lat / 2) or row = 0.0",
    ] {
        let [stored, raw] = ["store", "in.csv"]
            .map(|source| sandbox.ok(&format!("query {source} --where '{condition}' --count --json")));
        assert_eq!(
            [stored.summary()["rows_scanned"].as_u64(), Some(stored.count())],
            [Some(300), Some(raw.count())],
            "{condition}"
        );
    }
}
