//! Faults as data. An item carries its first fault to the end of its body, a loop keeps that of its first faulty
//! iteration, and the function's own goes to the host. So the fault is the one that the plain function would meet.

use super::lower::Lowering;
use crate::{interface::Meaning, logic::Number};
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
        let position = self.endings.len() as u128;
        let mut words = vec![self.graph.constant(bits_for(position), position)];
        let mut place = |value: &Number<'g>| {
            if self.sources.depth(value.wire) == 0 {
                return Place::Kept(value.wire);
            }
            words.push(value.wire.trimmed());
            Place::Word(words.len() - 1)
        };
        let places = values.iter().map(&mut place).collect();
        let message = self.announce(meaning, values.len());
        self.endings.push((message, places));
        self.raise(&Fault { happened, words });
    }

    pub fn raise(&mut self, fault: &Fault<'g>) {
        self.scope().fault = self.scope().fault.or(fault);
    }

    /// Ends the function's body by telling the host of its fault. All such messages have as many values as the longest.
    pub fn report_fault(&mut self) {
        let (fault, endings) = (self.scope().fault.clone(), std::mem::take(&mut self.endings));
        let Some(count) = endings.iter().map(|(_, places)| places.len()).max() else { return };
        let (graph, word) = (self.graph, |at: usize| fault.words.get(at).copied().unwrap_or(fault.happened));
        let numbers: Vec<_> =
            endings.iter().map(|&(message, _)| graph.constant(32, message as u128)).collect();
        let value = |at: usize| {
            let of_ending = endings.iter().map(|(_, places)| match places.get(at) {
                Some(&Place::Kept(wire)) => wire,
                Some(&Place::Word(position)) => word(position),
                None => graph.constant(0, 0),
            });
            word(0).pick(&of_ending.collect::<Vec<_>>())
        };
        endings.iter().for_each(|&(message, _)| self.interface.messages[message].values = count);
        self.tell(fault.happened, word(0).pick(&numbers), (0..count).map(value), 0);
    }
}
