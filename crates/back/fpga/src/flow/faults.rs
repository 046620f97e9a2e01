//! Faults as data. An item carries its first fault to the end of its body, a loop keeps that of its first faulty
//! iteration, and the function's own goes to the host. So the fault is the one that the plain function would meet.

use super::lower::Lowering;
use crate::{
    interface::{MESSAGE_BITS, Meaning},
    logic::Number,
};
use trefoil_netlist::{Graph, Wire, bits_for};

#[derive(Clone)]
pub struct Fault<'g> {
    pub happened: Wire<'g>,
    /// The position of its ending, and then the values that do not stay where they are. Unspecified unless it has happened.
    pub words: Vec<Wire<'g>>,
}

/// Where one of a check's values is when the call ends.
#[derive(Clone, Copy)]
pub enum Place<'g> {
    /// It belongs to the function's body, and so is still there.
    Kept(Wire<'g>),
    Word(usize),
}

impl<'g> Fault<'g> {
    pub fn none(graph: &'g Graph) -> Self {
        Self { happened: graph.truth(false), words: Vec::new() }
    }

    pub fn from_wires(wires: &[Wire<'g>]) -> Self {
        Self { happened: wires[0], words: wires[1..].to_vec() }
    }

    pub fn wires(&self) -> Vec<Wire<'g>> {
        [&[self.happened], &self.words[..]].concat()
    }

    /// This one if it has happened, else the later one.
    pub fn or(&self, later: &Self) -> Self {
        if later.happened.value() == Some(0) {
            return self.clone();
        }
        let word = |at: usize| match (self.words.get(at), later.words.get(at)) {
            (Some(&own), Some(&other)) => Some(self.happened.select(own, other)),
            (own, other) => own.or(other).copied(),
        };
        Self { happened: self.happened | later.happened, words: (0..).map_while(word).collect() }
    }
}

impl<'g> Lowering<'_, 'g> {
    pub fn fail_unless(&mut self, holds: Wire<'g>, meaning: Meaning, values: &[Number<'g>]) {
        let happened = self.scope().path & !holds;
        if happened.value() == Some(0) {
            return;
        }
        let mut words = vec![self.next_ending()];
        let mut place = |value: &Number<'g>| {
            if self.sources.depth(value.wire) == 0 {
                return Place::Kept(value.wire);
            }
            words.push(value.wire.trimmed());
            Place::Word(words.len() - 1)
        };
        let mut places: Vec<_> = values.iter().map(&mut place).collect();
        let message = self.announce(meaning, values.len());
        places.insert(0, Place::Kept(self.graph.constant(MESSAGE_BITS, message as u128)));
        self.endings.push(places);
        self.raise(&Fault { happened, words });
    }

    /// Takes a task's fault over, from its message's number and values. It comes before any other.
    pub fn inherit(&mut self, happened: Wire<'g>, message: &[Wire<'g>]) {
        let words = [&[self.next_ending()], message].concat();
        self.endings.push((1..words.len()).map(Place::Word).collect());
        self.scope().fault = Fault { happened, words }.or(&self.scope().fault);
    }

    fn next_ending(&self) -> Wire<'g> {
        let position = self.endings.len() as u128;
        self.graph.constant(bits_for(position), position)
    }

    pub fn raise(&mut self, fault: &Fault<'g>) {
        self.scope().fault = self.scope().fault.or(fault);
    }

    /// At the end of the function's body: whether it has failed, and its message's number and values. It is empty if
    /// the function cannot fail.
    pub fn outcome(&mut self) -> Vec<Wire<'g>> {
        let (fault, endings) = (self.scope().fault.clone(), std::mem::take(&mut self.endings));
        let Some(count) = endings.iter().map(Vec::len).max() else { return Vec::new() };
        let (graph, word) = (self.graph, |at: usize| fault.words.get(at).copied().unwrap_or(fault.happened));
        let value = |at: usize| {
            let of_ending = endings.iter().map(|places| match places.get(at) {
                Some(&Place::Kept(wire)) => wire,
                Some(&Place::Word(position)) => word(position),
                None => graph.constant(0, 0),
            });
            word(0).pick(&of_ending.collect::<Vec<_>>()).trimmed()
        };
        [fault.happened].into_iter().chain((0..count).map(value)).collect()
    }

    /// Tells the host of the call's fault. All such messages have as many values as the longest.
    pub fn report_fault(&mut self) {
        let [happened, number, ref values @ ..] = self.outcome()[..] else { return };
        let endings = self.interface.messages.iter_mut().filter(|message| message.meaning.ends_call());
        endings.for_each(|message| message.values = values.len());
        self.tell(happened, number, values.iter().copied(), 0);
    }
}
