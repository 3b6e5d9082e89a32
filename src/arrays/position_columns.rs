//! Which columns are named as a position.

use super::name_words;

pub const DEGREES: [&[&str]; 2] = [&["lon", "lng", "long", "longitude", "longitud"], &["lat", "latitude", "latitud"]];
pub const AXES: [&[&str]; 2] = [&["x", "easting"], &["y", "northing"]];

/// The columns of longitude and latitude, if their names leave no doubt.
pub fn only_pair(names: &[String]) -> Option<[usize; 2]> {
    let found = [DEGREES, AXES].into_iter().map(|words| pairs(names, words)).find(|found| !found.is_empty())?;
    (found.len() == 1).then(|| found[0])
}

/// Columns whose names differ only in a word of each vocabulary, as `pickup_lon` and `pickup_lat` do.
pub fn pairs(names: &[String], vocabularies: [&[&str]; 2]) -> Vec<[usize; 2]> {
    let words: Vec<_> = names.iter().map(|name| name_words(name)).collect();
    let [xs, ys] = vocabularies.map(|vocabulary| {
        let stem = |(index, words): (usize, &Vec<String>)| {
            let place = words.iter().position(|word| vocabulary.contains(&word.as_str()))?;
            let rest = [&words[..place], &words[place + 1..]].concat();
            // As in `LATITUDE N/S`.
            Some((index, if rest == ["n", "s"] || rest == ["e", "w"] { Vec::new() } else { rest }))
        };
        words.iter().enumerate().filter_map(stem).collect::<Vec<_>>()
    });
    let partners = |(x, stem): &(usize, Vec<String>)| {
        ys.iter().filter(|(y, other)| y != x && other == stem).map(|(y, _)| [*x, *y]).collect::<Vec<_>>()
    };
    xs.iter().flat_map(partners).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_pair_up_by_the_rest_of_their_names() {
        let found = |header: &str| pairs(&header.split(',').map(String::from).collect::<Vec<_>>(), DEGREES);
        let plain = ["LAT,Lng", "decimalLatitude,decimalLongitude", "gpslatitude,gpslongitude"];
        for header in plain.into_iter().chain([
            "latitudeE7,longitudeE7",
            "Latitude (N),Longitude (E)",
            "LATITUDE N/S,LONGITUDE E/W",
        ]) {
            assert_eq!(found(header), [[1, 0]], "{header}");
        }
        assert_eq!(found("long_name,lat,lon,lat_error,plate"), [[2, 1]]);
        assert_eq!(found("pickup_lat,pickup_lon,dropoff_lat,dropoff_lon"), [[1, 0], [3, 2]]);
        assert!(found("lat_long,flat,belong").is_empty());
    }
}
