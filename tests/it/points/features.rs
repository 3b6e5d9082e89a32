//! GPX, KML and workbooks. scripts/interop has the formats that GDAL writes.

use super::*;

const GPX: &str = r#"<?xml version="1.0" encoding="ISO-8859-1"?>
<gpx xmlns:t="urn:x"><metadata><time>2020-01-01T00:00:00Z</time></metadata>
<wpt lat="1.5" lon="2"><name>007</name></wpt>
<trk><name>Run &amp; ride</name>
<trkseg><trkpt lat="3" lon="4"><ele>9.5</ele><time>2021-03-31T18:30:00Z</time>
  <extensions><t:Extension><t:hr>141</t:hr></t:Extension></extensions></trkpt></trkseg>
<trkseg><trkpt lat="5" lon="6"/></trkseg></trk></gpx>"#;

const KML: &str = r#"<kml xmlns:gx="urn:x"><Folder><name>Trips</name>
<Placemark><name>home</name><TimeStamp><when>2021-03-30T08:00:00Z</when></TimeStamp>
  <ExtendedData><Data name="speed"><value>0</value></Data></ExtendedData><Point><coordinates>2,1,30</coordinates></Point></Placemark>
<Placemark><name>ride</name><gx:Track><when>2021-03-31T18:30:00Z</when><when>2021-03-31T18:31:00Z</when>
  <gx:coord>4 3 0</gx:coord><gx:coord>6 5 0</gx:coord><ExtendedData><SchemaData><gx:SimpleArrayData name="speed">
  <gx:value>9</gx:value><gx:value>10.5</gx:value></gx:SimpleArrayData></SchemaData></ExtendedData></gx:Track></Placemark>
</Folder></kml>"#;

#[test]
fn gpx_gives_every_point_with_its_track_and_its_extensions() {
    let expected = "kind,track,segment,latitude,longitude,name,ele,time,hr\nwaypoint,,,1.5,2,007,,,\n\
        track,Run & ride,1,3,4,,9.5,2021-03-31T18:30:00Z,141\ntrack,Run & ride,2,5,6,,,,\n";
    assert_gives(GPX, "", expected);
    assert_gives(gzip(GPX.as_bytes()), "", expected);
    let latin: Vec<u8> = GPX.replace("007", "Zoë").chars().map(|letter| letter as u8).collect();
    assert_gives(latin, "", &expected.replace("007", "Zoë"));
    assert_refused(&GPX[..GPX.len() - 12], "", &["line 7", "cut short"]);
}

#[test]
fn kml_gives_its_points_and_the_fixes_of_its_tracks() {
    let expected =
        ["home,2021-03-30T08:00:00Z,0,2,1", "ride,2021-03-31T18:30:00Z,9,4,3", "ride,2021-03-31T18:31:00Z,10.5,6,5"];
    let kmz = zip([("doc.kml".into(), "<kml><NetworkLink/></kml>".into()), ("layers/a.kml".into(), KML.into())]);
    for bytes in [KML.into(), kmz] {
        assert_eq!(read(bytes, "--columns name,time,speed,longitude,latitude").sorted_rows(), expected);
    }
}

/// Style 1 is a date and time.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let each = |part: &dyn Fn(usize, &str) -> String| {
        sheets.iter().zip(1..).map(|((name, _), number)| part(number, name)).collect::<String>()
    };
    let list = each(&|number, name| format!(r#"<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>"#));
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: &str, own: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="{kind}/{own}" Target="{target}"/>"#)
    };
    let links = each(&|number, _| link(&format!("r{number}"), "worksheet", &format!("worksheets/{number}.xml")));
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#;
    let parts = [
        (
            "_rels/.rels".into(),
            format!("<Relationships>{}</Relationships>", link("r", "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/workbook.xml".into(), format!(r#"<workbook xmlns:r="{kind}"><sheets>{list}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml".into(), styles.into()),
    ];
    let cell = |(text, column): (&str, char), row: usize| match (text.strip_prefix('@'), text.parse::<f64>()) {
        _ if text.is_empty() => String::new(),
        (Some(days), _) => format!(r#"<c r="{column}{row}" s="1"><v>{days}</v></c>"#),
        (_, Ok(_)) => format!(r#"<c r="{column}{row}"><v>{text}</v></c>"#),
        _ => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let row = |(line, row): (&str, usize)| {
        format!(r#"<row r="{row}">{}</row>"#, line.split('|').zip('A'..).map(|own| cell(own, row)).collect::<String>())
    };
    let sheet = |((_, text), number): (&(&str, &str), usize)| {
        let rows: String = text.lines().zip(1..).map(row).collect();
        (format!("xl/worksheets/{number}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"))
    };
    zip(parts
        .into_iter()
        .chain(sheets.iter().zip(1..).map(sheet))
        .map(|(name, text): (String, String)| (name, text.into())))
}

const SHEET: &str =
    "Fleet report\n\nname|lat|lon|time\na, \"b\"|42.123456789012|-71.25|@44286.75\n|43|-70|@44287\nc|44|-69";

#[test]
fn a_workbook_gives_the_sheet_that_has_points_with_nothing_rounded() {
    let rows = "\"a, \"\"b\"\"\",42.123456789012,-71.25,2021-03-31T18:00:00\n,43,-70,2021-04-01T00:00:00\nc,44,-69,\n";
    let expected = format!("name,lat,lon,time\n{rows}");
    assert_gives(workbook(&[("Notes", "Made in March"), ("Vans", SHEET), ("Blank", "")]), "", &expected);
    assert_gives(workbook(&[("Moved", "\n||lat|lon\n||1|2")]), "", "lat,lon\n1,2\n");
    let two = workbook(&[("Vans", SHEET), ("Cars", SHEET)]);
    assert_refused(&two, "", &["--input-layer", "\"Vans\", \"Cars\""]);
    assert_gives(&two, "--sheet cars", &expected);
    assert_gives(&two, "--input-layer *", &format!("{expected}{rows}"));
    assert_refused(&two, "--sheet Vans --type name=integer", &["in/Vans, line 4"]);
}

#[test]
fn no_damage_to_xml_panics() {
    let sandbox = Sandbox::new();
    let rng = &mut fastrand::Rng::with_seed(1);
    for clean in [GPX, KML] {
        let is_read = |_: &usize| {
            sandbox.write("in", damaged(clean.as_bytes(), rng));
            is_answered(&sandbox.path("in"), pointsieve::Region::Unlocated, "name")
        };
        assert!((10..390).contains(&(0..400).filter(is_read).count()));
    }
}
