//! `info`: what a dump holds.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn raw_files_and_their_store_tell_the_same() {
    let sandbox = Sandbox::new();
    let rows = ["a,00:00,1.5,", "a,00:10,1,7", "a,00:40,2,", "b,01:00,,-3", "b,01:20,3,2", "NA,05:00,4,2"];
    let line = |row: &str| format!("{}\n", row.replacen(',', ",2024-03-01T00:", 1));
    sandbox.write(
        "in.csv",
        format!("device,time,lon,top speed,lat\n{}", rows.map(|row| line(&format!("{row},5"))).concat()),
    );
    sandbox.ok("build in.csv -o store");
    for source in ["in.csv", "store"] {
        let info = sandbox.ok(&format!("info {source} --json")).report();
        let told = json!(["rows", "period", "devices", "seconds_between_fixes"].map(|key| &info[key]));
        assert_eq!(told, json!([6, ["2024-03-01T00:00:00", "2024-03-01T00:05:00"], 2, 20.0]), "{source}");
        assert_eq!(info["columns"][3], json!({"name": "top speed", "type": "Int64", "nulls": 2, "min": -3, "max": 7}));
        let text = sandbox.ok(&format!("info {source}")).stdout;
        assert!(text.contains("top speed: Int64, 2 nulls, -3 to 7") && text.matches("period").count() == 1, "{text}");
    }
    sandbox.write("plain.csv", "name\nx\n");
    assert_eq!(sandbox.ok("info plain.csv --json").report()["columns"][0]["max"], "x");
}
