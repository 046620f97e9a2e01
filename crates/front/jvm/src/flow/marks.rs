//! Finds the loop that each `@Parallel` means. The class file only names a slot and a range of code.

use super::Flow;
use crate::class::{Instr, Literal, Method, Scope};
use trefoil_ir::{Error, Result};

pub(super) fn place(method: &Method, flow: &mut Flow) -> Result<()> {
    let marks = &method.code().marks;
    let headers: Vec<Option<usize>> =
        marks.iter().map(|mark| counted_by(flow, mark).or_else(|| walked_by(method, flow, mark))).collect();
    for (mark, header) in marks.iter().zip(&headers) {
        // In `for (@Parallel int i = 0, n = a.length; ...)` both variables are marked.
        let is_beside = |(other, header): (&Scope, &Option<usize>)| {
            let starts_before = |header: usize| mark.instrs.start <= flow.blocks[header].instrs.start;
            other.instrs.end == mark.instrs.end && header.is_some_and(starts_before)
        };
        match header {
            Some(header) => flow.blocks[*header].heads.as_mut().expect("it is a header").is_parallel = true,
            None if marks.iter().zip(&headers).any(is_beside) => {}
            None => {
                return Err(Error::unsupported(
                    &method.loc(mark.instrs.start.saturating_sub(1)),
                    "`@Parallel` marks a variable that does not count a loop from a start to a bound",
                    "write `for (@Parallel int i = start; i < end; i += step)`, with `<`, `<=`, `>` or `>=`, a bound \
                     and a step without `?:` or `&&`, and a body that can reach its end and assigns none of them",
                ));
            }
        }
    }
    Ok(())
}

/// The headers of the counted loops, with the slots of their counters.
fn counted_loops(flow: &Flow) -> impl Iterator<Item = (usize, &super::Counted, u16)> {
    flow.blocks.iter().enumerate().filter_map(|(header, block)| {
        let counted = block.heads.as_ref()?.counted.as_ref()?;
        Some((header, counted, flow.webs.variables[counted.counter].slot))
    })
}

/// The one loop that the marked variable counts.
fn counted_by(flow: &Flow, mark: &Scope) -> Option<usize> {
    let mut loops = counted_loops(flow).filter(|&(header, _, slot)| {
        slot == mark.slot && mark.instrs.contains(&flow.blocks[header].instrs.start)
    });
    loops.next().filter(|_| loops.next().is_none()).map(|(header, ..)| header)
}

/// The enhanced `for` whose element is marked. javac keeps the array, its length and the counter in the three
/// slots before the element. Eclipse's compiler keeps them after it, in reverse.
fn walked_by(method: &Method, flow: &Flow, mark: &Scope) -> Option<usize> {
    use Instr::{Duplicate, Goto, Length, Load, LoadElement, Push, Store};
    let instrs = &method.code().instrs;
    let found = counted_loops(flow).find(|&(header, counted, counter)| {
        let body = &flow.blocks[counted.body].instrs;
        let is_row = |slots: &[u16]| slots.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
        let array = match instrs[..flow.blocks[header].instrs.start.min(body.start)] {
            [.., Store(array), Load { .. }, Length, Store(length), Push(Literal::Number(_)), Store(_)]
                if is_row(&[array, length, counter, mark.slot]) =>
            {
                array
            }
            [.., Duplicate { .. }, Store(array), Length, Store(length), Push(_), Store(_), Goto(_)]
                if mark.slot < counter && is_row(&[counter, length, array]) =>
            {
                array
            }
            _ => return false,
        };
        // A later loop may use the same slots.
        match instrs[..body.end].get(body.start..mark.instrs.start) {
            Some([Load { slot: from, .. }, Load { slot: index, .. }, LoadElement(_), .., Store(element)]) => {
                (*from, *index, *element) == (array, counter, mark.slot)
            }
            _ => false,
        }
    });
    found.map(|(header, ..)| header)
}
