//! Numbers objects by their identity.

use crate::{
    failure::Outcome,
    jni::{Env, Global, Local, Object},
    upcalls::Upcalls,
};
use smallvec::SmallVec;
use std::{collections::HashMap, ops::Index};

/// Up to so many objects are held by local references and compared one by one, which is quicker than hashing.
pub const FEW: usize = 16;

/// Distinct objects, numbered from 0 in the order that they were added.
#[derive(Default)]
pub struct Identities {
    first: SmallVec<[Local; 8]>,
    rest: Vec<Global>,
    /// The numbers of the rest, by `System.identityHashCode`.
    hashes: HashMap<i32, SmallVec<[u32; 2]>>,
}

impl Identities {
    /// The object's number, and whether it is new.
    pub fn add(&mut self, env: Env, object: Local) -> Outcome<(usize, bool)> {
        if let Some(number) = self.first.iter().position(|known| env.are_same(known, &object)) {
            return Ok((number, false));
        }
        if self.first.len() < FEW {
            self.first.push(object);
            return Ok((self.first.len() - 1, true));
        }
        let bucket = self.hashes.entry(Upcalls::get(env)?.identity_hash(env, &object)?).or_default();
        if let Some(&known) = bucket.iter().find(|&&known| env.are_same(&self.rest[known as usize], &object))
        {
            return Ok((FEW + known as usize, false));
        }
        self.rest.push(object.global()?);
        bucket.push(self.rest.len() as u32 - 1);
        Ok((FEW + self.rest.len() - 1, true))
    }

    pub fn get(&self, number: usize) -> Option<&Object> {
        self.first
            .get(number)
            .map(|local| &**local)
            .or_else(|| Some(&**self.rest.get(number.checked_sub(FEW)?)?))
    }
}

impl Index<usize> for Identities {
    type Output = Object;

    fn index(&self, number: usize) -> &Object {
        self.get(number).expect("the object was added")
    }
}
