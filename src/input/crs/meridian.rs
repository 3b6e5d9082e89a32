//! Systems whose longitudes count from another meridian than Greenwich's, which the registry in use leaves out.

const PARIS: f64 = 2.337_229_17;
const FERRO: f64 = -(17.0 + 40.0 / 60.0);
const JAKARTA: f64 = degrees(106.0, 48.0, 27.79);
const LISBON: f64 = -degrees(9.0, 7.0, 54.862);

const fn degrees(whole: f64, minutes: f64, seconds: f64) -> f64 {
    whole + minutes / 60.0 + seconds / 3600.0
}

/// From the EPSG registry: a geographic system, its meridian, and the same datum's system that counts from Greenwich.
const MERIDIANS: [(u32, f64, u32); 21] = [
    (4801, degrees(7.0, 26.0, 22.5), 4149),
    (4802, -degrees(74.0, 4.0, 51.3), 4218),
    (4803, LISBON, 4207),
    (4804, JAKARTA, 4257),
    (4805, FERRO, 4312),
    (4806, degrees(12.0, 27.0, 8.4), 4265),
    (4807, PARIS, 4275),
    (4808, JAKARTA, 4280),
    (4809, degrees(4.0, 22.0, 4.71), 4215),
    (4810, PARIS, 4297),
    (4811, PARIS, 4304),
    (4813, JAKARTA, 4211),
    (4814, degrees(18.0, 3.0, 29.8), 4308),
    (4815, degrees(23.0, 42.0, 58.815), 4120),
    (4816, PARIS, 4223),
    (4817, degrees(10.0, 43.0, 22.5), 4273),
    (4818, FERRO, 4156),
    (4819, PARIS, 4307),
    (4820, JAKARTA, 4613),
    (4904, LISBON, 4666),
    (5229, FERRO, 5228),
];
/// These have another meridian too, and no such counterpart.
const UNPLACED: [u32; 6] = [4821, 4901, 4902, 4903, 8042, 8043];

/// For a geographic system: its meridian and its counterpart, if it needs one. `has_angles` unless it is only the base
/// of a projection. The error says why it cannot be used.
pub fn of(code: u32, has_angles: bool) -> Result<Option<(f64, u32)>, &'static str> {
    match MERIDIANS.iter().find(|(own, ..)| *own == code) {
        _ if UNPLACED.contains(&code) => Err("its meridian is not Greenwich, and its datum has no known shift"),
        Some(&(_, PARIS, _)) if has_angles => Err("its angles are in grads"),
        found => Ok(found.map(|&(_, meridian, counterpart)| (meridian, counterpart))),
    }
}
