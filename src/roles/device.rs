//! Which column is the rows' device.

use crate::arrays::name_words;

/// With their words joined. One of each kind counts only where there is none of an earlier one.
const DEVICE_NAMES: [&str; 3] = [
    "device deviceid deviceuuid maid mmsi vehicle vehicleid adid advertisingid advertiserid mobileadid idfa aaid gaid ifa \
     imei icao24",
    "taxi taxiid cab cabid user userid uid bikeid busid carid truckid unitid trackerid tagid animalid vin \
     individuallocalidentifier",
    "animal callsign",
];

fn rank(name: &str) -> Option<usize> {
    let joined = name_words(name).concat();
    DEVICE_NAMES.iter().position(|names| names.split(' ').any(|known| known == joined))
}

pub fn is_named_as_device(name: &str) -> bool {
    rank(name).is_some()
}

/// The one column that is plainly named so.
pub fn find_device<S: AsRef<str>>(names: &[S]) -> Option<&str> {
    let ranked: Vec<_> = names.iter().filter_map(|name| Some((rank(name.as_ref())?, name.as_ref()))).collect();
    let &(best, name) = ranked.iter().min()?;
    (ranked.iter().filter(|(rank, _)| *rank == best).count() == 1).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_is_found_only_where_it_has_no_rival() {
        assert_eq!(find_device(&["time", "Device ID", "user_id"]), Some("Device ID"));
        assert_eq!(find_device(&["taxi_id", "device_type"]), Some("taxi_id"));
        assert_eq!([find_device(&["maid", "device"]), find_device(&["id", "name"])], [None, None]);
    }
}
