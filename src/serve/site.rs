//! What all requests share: the store's latest version, where its rows lie, the areas, and the tiles drawn so far.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::ServeOptions;
use super::question::Question;
use super::tile::{self, MAX_ZOOM, Tile, TileId};
use crate::areas::Areas;
use crate::error::{Result, refuse_any};
use crate::geometry::Bounds;
use crate::map::{Detail, Patches, RowsInBox, bulk};
use crate::parallel::lock;
use crate::runtime::Runtime;
use crate::store::Store;
use crate::time::Zone;

/// Between two looks for a new commit in a bucket. On a disk, every request looks.
const REMOTE_PAUSE: Duration = Duration::from_secs(2);

pub struct Site {
    pub options: ServeOptions,
    pub runtime: Runtime,
    pub areas: Option<Areas>,
    latest: Mutex<Arc<Version>>,
    /// The last look for a new commit. One request looks, and the others go on with the version that there is.
    looked: Mutex<Instant>,
}

pub struct Version {
    store: Store,
    pub patches: Vec<RowsInBox>,
    /// The box around nearly all the rows.
    pub bulk: Bounds,
    usual_powers: [OnceLock<i32>; MAX_ZOOM as usize + 1],
    /// With their size.
    tiles: Mutex<(ExactTiles, usize)>,
}

/// By their conditions.
type ExactTiles = HashMap<(TileId, String), Tile>;

impl Version {
    fn read(store: Store) -> Result<Arc<Self>> {
        let (snapshot, world) = (&store.snapshot, &Bounds::WORLD);
        let Patches { mut patches, .. } =
            Patches::read(snapshot, world, Detail::suiting(snapshot, world)?, &store.runtime.silenced())?;
        patches.shrink_to_fit();
        Ok(Self { bulk: bulk(&patches), patches, store, usual_powers: Default::default(), tiles: Mutex::default() }
            .into())
    }

    /// For one request.
    pub fn store(&self, runtime: &Runtime) -> Store {
        Store { snapshot: self.store.snapshot.metered(), runtime: runtime.clone() }
    }

    /// It sets the colours and the size of dots for all the tiles of a zoom, so that they join.
    pub fn usual_power(&self, zoom: u8) -> i32 {
        *self.usual_powers[usize::from(zoom)].get_or_init(|| tile::usual_power(&self.patches, zoom))
    }
}

impl Site {
    pub fn open(store: &Path, options: &ServeOptions, runtime: &Runtime) -> Result<Self> {
        runtime.check()?;
        let lacks_id = options.polygons.as_ref().is_some_and(|polygons| polygons.id.is_none());
        refuse_any(&[(lacks_id, "the map tells areas apart by their ‹id›, so name that column")])?;
        options.timezone.iter().chain(&options.input_timezone).try_for_each(|zone| zone.parse::<Zone>().map(drop))?;
        let version = Version::read(Store::open(store, runtime)?)?;
        let areas = options.polygons.as_ref().map(|polygons| Areas::read(polygons, runtime)).transpose()?;
        Ok(Self {
            options: options.clone(),
            runtime: runtime.clone(),
            areas,
            latest: version.into(),
            looked: Instant::now().into(),
        })
    }

    pub fn latest(&self) -> Result<Arc<Version>> {
        if let Ok(mut looked) = self.looked.try_lock() {
            let known = lock(&self.latest).clone();
            if !known.store.snapshot.root().is_remote() || looked.elapsed() > REMOTE_PAUSE {
                let store = known.store.reopen(&self.runtime)?;
                if store.snapshot.commit() != known.store.snapshot.commit() {
                    let version = Version::read(store)?;
                    *lock(&self.latest) = version;
                }
                *looked = Instant::now();
            }
        }
        Ok(lock(&self.latest).clone())
    }

    pub fn tile(&self, id: TileId, question: &Question, runtime: &Runtime) -> Result<Tile> {
        let version = self.latest()?;
        let store = version.store(runtime);
        let options = question.options(self, &store)?;
        let key = (id, format!("{:?}", (&options.conditions, &options.timezone)));
        if let Some(tile) = lock(&version.tiles).0.get(&key) {
            return Ok(tile.clone());
        }
        let tile = tile::draw(id, &version, &store, &options, question.exact.is_some())?;
        let (tiles, bytes) = &mut *lock(&version.tiles);
        if *bytes as u64 > self.runtime.memory / 16 {
            (*tiles, *bytes) = Default::default();
        }
        if tile.is_exact {
            *bytes += tile.png.len() + key.1.len() + 256;
            tiles.insert(key, tile.clone());
        }
        Ok(tile)
    }
}
