//! A program's loaded code, and the call into it.
#![allow(unsafe_code)]

use crate::{
    abi::{ENTRY, Entry},
    frame::Host,
    loader::Image,
};
use smallvec::{SmallVec, smallvec};
use trefoil_ir::{Constant, Result, Scalar};
use trefoil_runtime::{Argument, Program, Results, Site};

/// Under a cap, private histograms get one part in so many of the room, and leave the rest to the program.
const SPARE_SHARE: u64 = 16;

pub struct Executable {
    image: Image,
    sites: Vec<Site>,
    /// For each array parameter, its position and the logarithm of its elements' size.
    arrays: Vec<(usize, u32)>,
    results: Vec<Scalar>,
}

impl Executable {
    /// Loads the object that was compiled from `program`, for an instruction set that runs here.
    pub fn load(program: &Program, object: &[u8]) -> Result<Self> {
        let function = program.function();
        let params = function.types(function.params()).into_iter().enumerate();
        let arrays = params.filter(|(_, ty)| ty.is_array());
        Ok(Self {
            image: Image::load(object, ENTRY)?,
            sites: Site::all(function),
            arrays: arrays.map(|(position, ty)| (position, ty.scalar().bytes().ilog2())).collect(),
            results: function.result_types().into_iter().map(|ty| ty.scalar()).collect(),
        })
    }

    /// Runs a whole call, with arguments that have passed the program's check.
    pub fn run(&self, host: &Host, arguments: &mut [Argument]) -> Result<Results> {
        let mut words = SmallVec::<[u64; 32]>::new();
        words.extend(arguments.iter().map(|argument| match argument {
            Argument::Scalar(value) => value.bits(),
            Argument::Array(array) => array.host_address().expect("the memory is the host's").as_ptr() as u64,
        }));
        words.extend(self.arrays.iter().map(|&(position, shift)| match &arguments[position] {
            Argument::Array(array) => array.size() as u64 >> shift,
            Argument::Scalar(_) => unreachable!("the arguments were checked"),
        }));
        let threads = host.pool.threads() as u64;
        let spare_bytes =
            host.state.ledger().headroom().map_or(u64::MAX, |room| room / SPARE_SHARE / threads);
        words.extend([threads, spare_bytes]);

        let mut results: SmallVec<[u64; 16]> = smallvec![0; self.results.len()];
        // SAFETY: the image holds the program's `Entry`, and the words suit its parameters. The arrays stay
        // borrowed, and the program's checks keep each access within them.
        host.call(&self.sites, |frame| unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(self.image.entry());
            entry(frame, words.as_ptr(), results.as_mut_ptr())
        })?;
        Ok(self.results.iter().zip(&results).map(|(&ty, &bits)| Constant::from_bits(ty, bits)).collect())
    }
}
