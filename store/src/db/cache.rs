//! A small cache of values that are costly to load, shared between threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::Result;

type Slot<V> = Arc<Mutex<Option<Arc<V>>>>;

/// Keeps two generations, and drops the older when the newer is full.
pub struct Cache<K, V> {
    generations: Mutex<[HashMap<K, Slot<V>>; 2]>,
    generation_size: usize,
}

impl<K: Copy + Eq + Hash, V> Cache<K, V> {
    pub fn new(generation_size: usize) -> Self {
        Self { generations: Mutex::default(), generation_size }
    }

    /// Threads that want the same value wait for one load, so `load` must not call rayon.
    pub fn get_or_load(&self, key: K, load: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let slot = {
            let [newer, older] = &mut *self.generations.lock();
            if newer.len() >= self.generation_size && !newer.contains_key(&key) {
                *older = std::mem::take(newer);
            }
            newer.entry(key).or_insert_with(|| older.remove(&key).unwrap_or_default()).clone()
        };
        let mut value = slot.lock();
        match &*value {
            Some(value) => Ok(value.clone()),
            None => Ok(value.insert(Arc::new(load()?)).clone()),
        }
    }
}
