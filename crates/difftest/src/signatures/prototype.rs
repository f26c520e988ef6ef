//! Random C prototypes.

use cranelift_codegen::ir::types::*;
use fastrand::Rng;

/// The bytes that each argument has in the buffers.
pub(super) const STRIDE: usize = 64;
const MOST_PARAMS: usize = 20;
/// The size of a buffer: the result, and then the arguments.
pub(super) const BUFFER: usize = (1 + MOST_PARAMS) * STRIDE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Scalar {
    pub ty: Type,
    pub signed: bool,
}

#[derive(Clone)]
pub(super) enum CType {
    Scalar(Scalar),
    Struct(Vec<Scalar>),
}

#[derive(Clone)]
pub(super) struct Prototype {
    pub seed: u64,
    pub result: Option<CType>,
    pub params: Vec<CType>,
    /// How many of the parameters come before the `...`, if there is one.
    pub named: Option<usize>,
    /// Whether the callee holds its arguments across a call of its own.
    pub calls: bool,
}

impl Prototype {
    pub fn random(seed: u64, word: Type, vectors: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        // A short list makes for long runs of one kind, which use up its registers.
        let types: Vec<_> = (0..rng.usize(1..8))
            .map(|_| match vectors && rng.bool() {
                true => [I8X8, I16X4, F32X2, I8X16, I32X4, I64X2, F32X4][rng.usize(..7)],
                false => [I8, I16, I32, I32, I64, F32, F32, F64][rng.usize(..8)],
            })
            .collect();
        let structs = [0, 0, 2, 5][rng.usize(..4)];
        let scalar =
            |rng: &mut Rng| Scalar { ty: types[rng.usize(..types.len())], signed: rng.bool() };
        let any = |rng: &mut Rng| match rng.u8(..10) < structs {
            true if rng.bool() => CType::Struct(vec![scalar(rng); rng.usize(1..=4)]),
            true => CType::Struct((0..rng.usize(1..=4)).map(|_| scalar(rng)).collect()),
            false => CType::Scalar(scalar(rng)),
        };
        let most = [4, 8, 8, MOST_PARAMS][rng.usize(..4)];
        let mut params: Vec<_> = (0..rng.usize(..=most)).map(|_| any(&mut rng)).collect();
        let named = (!params.is_empty() && rng.u8(..5) == 0).then(|| rng.usize(1..=params.len()));
        // The last named parameter must have a promoted type too, for `va_start`.
        for param in params.iter_mut().skip(named.map_or(most, |named| named - 1)) {
            let ty = match scalar(&mut rng).ty {
                F32 => F64,
                I8 | I16 => word,
                ty => ty,
            };
            *param = CType::Scalar(Scalar { ty, signed: true });
        }
        Self {
            seed,
            result: (rng.u8(..6) != 0).then(|| any(&mut rng)),
            params,
            named,
            calls: rng.bool(),
        }
    }

    /// Each parameter, with its offset in the buffers.
    pub fn placed_params(&self) -> impl Iterator<Item = (&CType, usize)> {
        self.params.iter().zip((STRIDE..).step_by(STRIDE))
    }

    /// The prototypes that lack one thing that this one has.
    pub fn simpler(&self) -> Vec<Self> {
        let without = |index: usize| {
            let mut simpler = self.clone();
            simpler.params.remove(index);
            simpler.named = self.named.map(|named| named - usize::from(index < named));
            simpler
        };
        let removable = (0..self.params.len()).filter(|index| Some(index + 1) != self.named);
        (removable.map(without))
            .chain(self.result.is_some().then(|| Self { result: None, ..self.clone() }))
            .chain(self.named.is_some().then(|| Self { named: None, ..self.clone() }))
            .chain(self.calls.then(|| Self { calls: false, ..self.clone() }))
            .collect()
    }
}

impl Scalar {
    /// The type that it is stored at when it arrives, which shows how it was extended.
    pub fn promoted(self, word: Type) -> Self {
        if self.ty.is_int() && self.ty.bits() < word.bits() {
            Self { ty: word, ..self }
        } else {
            self
        }
    }

    /// Whether the two can be members of one homogeneous aggregate.
    pub fn is_like(self, other: Self) -> bool {
        match self.ty.is_vector() {
            true => other.ty.is_vector() && self.ty.bits() == other.ty.bits(),
            false => self.ty.is_float() && self.ty == other.ty,
        }
    }

    /// Nothing is aligned beyond a word on MSP430, or beyond two on Arm.
    pub fn alignment(self, word: Type) -> usize {
        self.ty.bytes().min(if word == I16 { 2 } else { 8 }) as usize
    }
}

/// The fields of a struct with their offsets, and its size and alignment.
pub(super) struct Layout {
    pub fields: Vec<(Type, usize)>,
    pub size: usize,
    pub alignment: usize,
}

impl Layout {
    pub fn of(fields: &[Scalar], word: Type) -> Self {
        let mut layout = Self { fields: Vec::new(), size: 0, alignment: 1 };
        for field in fields {
            let offset = layout.size.next_multiple_of(field.alignment(word));
            layout.fields.push((field.ty, offset));
            layout.size = offset + field.ty.bytes() as usize;
            layout.alignment = layout.alignment.max(field.alignment(word));
        }
        layout.size = layout.size.next_multiple_of(layout.alignment);
        layout
    }
}
