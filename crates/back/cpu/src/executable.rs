//! A program's loaded code, and the call into it.
#![allow(unsafe_code)]

use crate::{
    abi::{ENTRY, Entry},
    frame::Host,
    loader::Image,
    tasks::{Failure, Member, Script, Team},
};
use smallvec::{SmallVec, smallvec};
use std::panic::{AssertUnwindSafe, catch_unwind};
use trefoil_ir::{Constant, Error, Result, Scalar};
use trefoil_runtime::{Argument, Program, Results, Site};

/// Under a cap, private histograms get one part in so many of the room, and leave the rest to the program.
const SPARE_SHARE: u64 = 16;

pub struct Executable {
    image: Image,
    sites: Vec<Site>,
    /// For each array parameter, its position and the logarithm of its elements' size.
    arrays: Vec<(usize, u32)>,
    results: Vec<Scalar>,
    /// If it has scopes, calls the host or uses channels.
    script: Option<Script>,
}

type Words = SmallVec<[u64; 32]>;

impl Executable {
    /// Loads the object that was compiled from `program`, for an instruction set that runs here.
    pub fn load(program: &Program, object: &[u8], script: Option<Script>) -> Result<Self> {
        let function = program.function();
        let params = function.types(function.params()).into_iter().enumerate();
        let arrays = params.filter(|(_, ty)| ty.is_array());
        Ok(Self {
            image: Image::load(object, ENTRY)?,
            sites: Site::all(function),
            arrays: arrays.map(|(position, ty)| (position, ty.scalar().bytes().ilog2())).collect(),
            results: function.result_types().into_iter().map(|ty| ty.scalar()).collect(),
            script,
        })
    }

    /// Runs a whole call, with arguments that have passed the program's check.
    pub fn run(&self, host: &Host, program: &Program, arguments: &mut [Argument]) -> Result<Results> {
        let mut words = Words::new();
        words.extend(arguments.iter().filter_map(|argument| match argument {
            Argument::Scalar(value) => Some(value.bits()),
            Argument::Array(array) => {
                Some(array.host_address().expect("the memory is the host's").as_ptr() as u64)
            }
            Argument::Channel(_) => None,
        }));
        words.extend(self.arrays.iter().map(|&(position, shift)| match &arguments[position] {
            Argument::Array(array) => array.size() as u64 >> shift,
            _ => unreachable!("the arguments were checked"),
        }));
        let (mut results, _bound): (SmallVec<[u64; 16]>, _) =
            (smallvec![0; self.results.len()], host.enter()?);
        match self.script {
            None => self.enter(host, None, &mut words, &mut results)?,
            Some(_) => Team::run(host, program, arguments, |team| self.join(team, &mut words, &mut results))?,
        }
        Ok(self.results.iter().zip(&results).map(|(&ty, &bits)| Constant::from_bits(ty, bits)).collect())
    }

    /// Runs a task on what its creator has captured. It never asks for the lengths of its arrays.
    pub fn run_task(&self, team: &Team, operands: &[u64]) -> Result<(), Failure> {
        self.join(team, &mut operands.iter().copied().chain(self.arrays.iter().map(|_| 0)).collect(), &mut [])
    }

    fn join(&self, team: &Team, words: &mut Words, results: &mut [u64]) -> Result<(), Failure> {
        let mut member = Member::new(team, self.script.as_ref());
        let run = AssertUnwindSafe(|| self.enter(team.host, Some(&mut member), words, results));
        let outcome = catch_unwind(run).unwrap_or_else(|panic| {
            team.keep_panic(panic);
            Err(Error::Internal("a print has panicked".into()))
        });
        member.finish(outcome)
    }

    #[inline]
    fn enter(
        &self,
        host: &Host,
        member: Option<&mut Member>,
        words: &mut Words,
        results: &mut [u64],
    ) -> Result<()> {
        let threads = host.pool.threads() as u64;
        let spare_bytes =
            host.state.ledger().headroom().map_or(u64::MAX, |room| room / SPARE_SHARE / threads);
        words.extend([threads, spare_bytes]);
        // SAFETY: the image holds the program's `Entry`, and the words suit its parameters. The arrays stay
        // borrowed, and the program's checks keep each access within them.
        host.call(&self.sites, member, |frame| unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(self.image.entry());
            entry(frame, words.as_ptr(), results.as_mut_ptr())
        })
    }
}
