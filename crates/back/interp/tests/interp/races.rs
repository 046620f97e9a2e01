//! The race finder reports exactly the programs that break the rules of `parallel`.

use crate::{Random, run_on};
use trefoil_ir::Error;

#[test]
fn a_race_names_the_element_and_both_lines() {
    let program = "fn @main(%data: mut [u16]) { parallel %i in 1..4 {
        %before = sub %i, 1
        %v = load %data[%before]
        store %data[%i], %v
    } }";
    assert_eq!(
        run_on(program, &mut [0; 8]).unwrap_err().to_string(),
        "t.tir:4:9: one iteration of a parallel loop writes element 1 of `data`, which another reads \
         (the other access is at t.tir:3:14)"
    );
}

#[test]
fn an_iteration_s_own_array_is_shared_only_by_inner_loops() {
    let with = |body| {
        let head = "fn @main(%a: [u8]) { parallel %i in 0..3 { %own = alloc u64 2";
        run_on(&format!("{head} {body} }} }}"), &mut [])
    };
    assert!(with("store %own[0], %i parallel %j in 0..2 { store %own[%j], %j } load %own[1]").is_ok());
    assert!(matches!(with("parallel %j in 0..2 { store %own[0], %j }"), Err(Error::Race { .. })));
}

#[test]
fn the_parts_of_a_launch_may_race_through_any_alias() {
    let program = "overlapping fn @kernel(%part: u64, %from: [u64], %to: mut [u64]) {
        load %from[999] store %to[%part], %part
    }
    fn @main(%a: mut [u64]) { launch @kernel[1000](%a, %a) }";
    assert!(matches!(run_on(program, &mut [0; 8000]), Err(Error::Race { .. })));
}

/// How an access is written, its size, and whether it agrees with others of its very kind.
const KINDS: [(&str, &str, usize, bool); 9] = [
    ("load", "", 4, true),
    ("load u8", "", 1, true),
    ("store", ", %varying", 4, false),
    ("store", ", 1u32", 4, true),
    ("store", ", 2u32", 4, true),
    ("store", ", 1u16", 2, true),
    ("accumulate add", ", %varying", 4, true),
    ("accumulate max", ", %varying", 4, true),
    ("accumulate add", ", 1f32", 4, true),
];

#[derive(Clone, Copy)]
struct Access {
    kind: usize,
    index: usize,
}

impl Access {
    fn conflicts(self, other: Self) -> bool {
        let [(name, _, size, agrees), (other_name, _, other_size, _)] = [KINDS[self.kind], KINDS[other.kind]];
        let overlap = self.index * size < (other.index + 1) * other_size
            && other.index * other_size < (self.index + 1) * size;
        let both_read = name.starts_with("load") && other_name.starts_with("load");
        overlap && !both_read && !(agrees && self.kind == other.kind)
    }
}

/// Writes nested loops whose iterations all differ, and judges them by comparing all pairs of accesses.
struct Generator {
    random: Random,
    kinds: [usize; 3],
    text: String,
    races: bool,
}

impl Generator {
    fn sequence(&mut self, depth: usize) -> Vec<Access> {
        let steps = 0..self.random.below(4);
        let step = |_| {
            if depth < 3 && self.random.below(depth + 1) == 0 {
                self.parallel(depth)
            } else {
                vec![self.access()]
            }
        };
        steps.flat_map(step).collect()
    }

    fn access(&mut self) -> Access {
        let kind = self.kinds[self.random.below(6).saturating_sub(3)];
        let (name, value, size, _) = KINDS[kind];
        let index = self.random.below(8 / size);
        self.text += &format!("{name} %a[{index}]{value}\n");
        Access { kind, index }
    }

    fn parallel(&mut self, depth: usize) -> Vec<Access> {
        let (count, mut all) = (1 + self.random.below(3), Vec::<Access>::new());
        self.text += &format!("parallel %i{depth} in 0..{count} {{\n");
        for iteration in 0..count {
            self.text +=
                &format!("%is{depth}_{iteration} = eq %i{depth}, {iteration} if %is{depth}_{iteration} {{\n");
            let own = self.sequence(depth + 1);
            self.races |= own.iter().any(|access| all.iter().any(|&earlier| access.conflicts(earlier)));
            all.extend(own);
            self.text += "}\n";
        }
        self.text += "}\n";
        all
    }
}

#[test]
fn random_nests_race_exactly_when_some_pair_conflicts() {
    let mut racing = 0;
    for seed in 0..4000 {
        let mut random = Random(seed);
        let kinds = [(); 3].map(|()| random.below(KINDS.len()));
        let text = "fn @main(%a: mut [u32]) { %varying = not 0u32\n".into();
        let mut generator = Generator { random, kinds, text, races: false };
        generator.sequence(0);
        let outcome = run_on(&format!("{} }}", generator.text), &mut [0; 8]);
        let agrees =
            if generator.races { matches!(outcome, Err(Error::Race { .. })) } else { outcome.is_ok() };
        assert!(agrees, "{outcome:?}\n{}", generator.text);
        racing += usize::from(generator.races);
    }
    assert!((1000..3000).contains(&racing), "both outcomes must be common, but {racing} race");
}
