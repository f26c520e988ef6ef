//! Instructions, and the constant expressions that are written like them.

use super::{Kind, Parser};
use crate::ast::*;
use crate::error::{Diag, Result, bail, ensure};
use crate::vocabulary::OPERAND_BUNDLES;
use cranelift_codegen::ir::AtomicRmwOp;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use smallvec::SmallVec;

/// An operation, after the type of its result.
type Typed<'s> = (TypeId, Operation<'s>);

/// The promises after an opcode that lead to better code.
#[derive(Default)]
pub struct Flags {
    exact: bool,
    disjoint: bool,
    volatile: bool,
    in_bounds: bool,
}

fn integer_op(word: &str, flags: &Flags) -> Option<IntegerOp> {
    Some(match word {
        "add" => IntegerOp::Add,
        "sub" => IntegerOp::Sub,
        "mul" => IntegerOp::Mul,
        "and" => IntegerOp::And,
        "or" if flags.disjoint => IntegerOp::DisjointOr,
        "or" => IntegerOp::Or,
        "xor" => IntegerOp::Xor,
        "shl" => IntegerOp::Shl,
        "lshr" => IntegerOp::Lshr,
        "ashr" => IntegerOp::Ashr,
        "udiv" | "sdiv" => IntegerOp::Divide { signed: word == "sdiv", exact: flags.exact },
        "urem" | "srem" => IntegerOp::Remainder { signed: word == "srem" },
        _ => return None,
    })
}

fn float_op(word: &str) -> Option<FloatOp> {
    Some(match word {
        "fadd" => FloatOp::Add,
        "fsub" => FloatOp::Sub,
        "fmul" => FloatOp::Mul,
        "fdiv" => FloatOp::Div,
        "frem" => FloatOp::Rem,
        _ => return None,
    })
}

fn cast(word: &str) -> Option<Cast> {
    Some(match word {
        "trunc" | "zext" | "sext" | "ptrtoint" | "ptrtoaddr" | "inttoptr" => {
            Cast::Resize { signed: word == "sext" }
        }
        "fptrunc" | "fpext" => Cast::FloatResize,
        "fptoui" | "fptosi" => Cast::FloatToInteger { signed: word == "fptosi" },
        "uitofp" | "sitofp" => Cast::IntegerToFloat { signed: word == "sitofp" },
        "bitcast" => Cast::Bits,
        _ => return None,
    })
}

fn integer_condition(word: &str) -> Option<IntCC> {
    word.parse().ok()
}

fn float_condition(word: &str) -> Option<FloatCC> {
    // CLIF leaves the `o` off all but two of the ordered conditions, and calls `une` plain `ne`.
    match word {
        "une" => Some(FloatCC::NotEqual),
        // These are then given zeros to compare.
        "true" => Some(FloatCC::Ordered),
        "false" => Some(FloatCC::Unordered),
        "oeq" | "ogt" | "oge" | "olt" | "ole" => word[1..].parse().ok(),
        _ if word.len() == 3 => word.parse().ok(),
        _ => None,
    }
}

fn rmw_op(word: &str) -> Option<RmwOp> {
    Some(RmwOp::Integer(match word {
        "min" => AtomicRmwOp::Smin,
        "max" => AtomicRmwOp::Smax,
        "fadd" | "fsub" => return float_op(word).map(RmwOp::Float),
        _ => word.parse().ok()?,
    }))
}

impl<'s> Parser<'s> {
    pub(super) fn flags(&mut self) -> Result<Flags> {
        let mut flags = Flags::default();
        loop {
            match self.text.word() {
                "exact" => flags.exact = true,
                "disjoint" => flags.disjoint = true,
                "volatile" => flags.volatile = true,
                "inbounds" => flags.in_bounds = true,
                "nuw" | "nsw" | "nusw" | "nneg" | "samesign" | "atomic" | "weak" | "fast"
                | "nnan" | "ninf" | "nsz" | "arcp" | "contract" | "afn" | "reassoc" => {}
                "inrange" => {
                    self.text.skip_keyword()?;
                    continue;
                }
                _ => return Ok(flags),
            }
            self.text.advance();
        }
    }

    /// `add (i32 1, i32 2)` and its like, or nothing if no such word comes next.
    pub(super) fn constant_expression(&mut self) -> Result<Option<Typed<'s>>> {
        let word = self.text.word();
        let (op, cast) = (integer_op(word, &Flags::default()), cast(word));
        if !self.text.advance_if(op.is_some() || cast.is_some() || word == "getelementptr") {
            return Ok(None);
        }
        self.flags()?;
        self.text.expect(b'(')?;
        let typed = match (op, cast) {
            (Some(op), _) => self.typed_pair().map(|it| (it[0].ty, Operation::Integer(op, it)))?,
            (_, Some(cast)) => self.cast(cast)?,
            _ => self.address()?,
        };
        self.text.expect(b')')?;
        Ok(Some(typed))
    }

    /// An operation, and whether it is `inbounds`.
    pub(super) fn operation(&mut self) -> Result<(Typed<'s>, bool)> {
        let opcode = self.text.take(Kind::Word, "an instruction")?;
        let flags = self.flags()?;
        let typed = match opcode.text {
            "load" => {
                let ty = self.ty()?;
                let pointer = self.next_operand()?;
                (ty, Operation::Load(self.access(pointer, &flags)?))
            }
            "store" => {
                let (value, pointer) = (self.operand()?, self.next_operand()?);
                (TypeId::VOID, Operation::Store(self.access(pointer, &flags)?, value))
            }
            "getelementptr" => self.address()?,
            "icmp" => {
                let condition = self.keyword(integer_condition, "a condition")?;
                let pair = self.pair()?;
                (self.with_lanes_of(pair[0].ty, TypeId::I1), Operation::Compare(condition, pair))
            }
            "fcmp" => self.float_compare()?,
            "call" | "callbr" => self.call(Tail::No)?,
            "tail" | "musttail" | "notail" => {
                self.text.expect_word("call")?;
                self.flags()?;
                self.call(match opcode.text {
                    "tail" => Tail::May,
                    "musttail" => Tail::Must,
                    _ => Tail::Never,
                })?
            }
            "select" => {
                let condition = self.operand()?;
                self.text.expect(b',')?;
                let arms = self.typed_pair()?;
                if condition.ty != TypeId::I1 {
                    let mask = self.with_lanes_of(arms[0].ty, TypeId::I1);
                    self.module.types.check(condition.ty, mask)?;
                }
                (arms[0].ty, Operation::Select(condition, arms))
            }
            word if let Some(op) = integer_op(word, &flags) => {
                self.pair().map(|pair| (pair[0].ty, Operation::Integer(op, pair)))?
            }
            word if let Some(cast) = cast(word) => self.cast(cast)?,
            word if let Some(op) = float_op(word) => {
                self.pair().map(|pair| (pair[0].ty, Operation::Float(op, pair)))?
            }
            "fneg" => self.operand().map(|value| (value.ty, Operation::Negate(value)))?,
            "freeze" => self.operand().map(|value| (value.ty, Operation::Freeze(value)))?,
            "alloca" => self.alloca()?,
            "va_arg" => {
                let list = self.operand()?;
                self.text.expect(b',')?;
                (self.ty()?, Operation::VaArg(list))
            }
            word @ ("atomicrmw" | "cmpxchg" | "fence") => self.atomic(word, &flags)?,
            word @ ("extractvalue" | "insertvalue") => self.member_access(word == "insertvalue")?,
            word @ ("extractelement" | "insertelement" | "shufflevector") => {
                self.lane_access(word)?
            }
            word @ ("invoke" | "landingpad" | "resume" | "catchswitch" | "catchpad"
            | "cleanuppad") => {
                bail!("`{word}` is not supported: compile without exceptions")
            }
            "addrspacecast" => bail!("`addrspacecast` is not supported"),
            word => {
                let message = format!("`{word}` is not an instruction");
                return Err(Diag::new(message).at(opcode.offset));
            }
        };
        Ok((typed, flags.in_bounds))
    }

    fn keyword<T>(&mut self, lookup: fn(&str) -> Option<T>, what: &str) -> Result<T> {
        let meaning = lookup(self.text.word()).ok_or_else(|| self.text.expected(what))?;
        self.text.advance();
        Ok(meaning)
    }

    /// `i32 %a, %b`
    fn pair(&mut self) -> Result<Pair> {
        let left = self.operand()?;
        self.text.expect(b',')?;
        Ok([left, self.operand_of(left.ty)?])
    }

    /// `lane`, or a vector of it if `shape` is a vector.
    fn with_lanes_of(&mut self, shape: TypeId, lane: TypeId) -> TypeId {
        match self.module.types[shape] {
            Type::Vector(count, _) => self.module.types.intern(Type::Vector(count, lane)),
            _ => lane,
        }
    }

    fn float_compare(&mut self) -> Result<Typed<'s>> {
        let is_constant = matches!(self.text.word(), "true" | "false");
        let condition = self.keyword(float_condition, "a condition")?;
        let pair = self.pair()?;
        let pair =
            if is_constant { [Operand { value: Value::Small(0), ..pair[0] }; 2] } else { pair };
        Ok((self.with_lanes_of(pair[0].ty, TypeId::I1), Operation::FloatCompare(condition, pair)))
    }

    fn cast(&mut self, cast: Cast) -> Result<Typed<'s>> {
        let value = self.operand()?;
        self.text.expect_word("to")?;
        Ok((self.ty()?, Operation::Cast(cast, value)))
    }

    fn address(&mut self) -> Result<Typed<'s>> {
        let (pointee, base) = (self.ty()?, self.next_operand()?);
        let (mut ty, mut indices) = (base.ty, SmallVec::new());
        self.module.types.check(self.module.types.lanes(ty).0, TypeId::POINTER)?;
        while self.continues() {
            let index = self.operand()?;
            if ty == TypeId::POINTER {
                ty = self.with_lanes_of(index.ty, ty);
            }
            indices.push(index);
        }
        Ok((ty, Operation::GetElementPtr(pointee, base, indices)))
    }

    fn alloca(&mut self) -> Result<Typed<'s>> {
        let (ty, mut count, mut align) = (self.ty()?, None, None);
        while self.continues() {
            match self.text.word() {
                "align" => align = Some(self.alignment()?),
                "addrspace" => return Err(self.text.unsupported()),
                _ => count = Some(self.operand()?),
            }
        }
        Ok((TypeId::POINTER, Operation::Alloca { ty, count, align }))
    }

    /// Reads a scope and orderings, if there are any. Also says whether the scope is one thread.
    fn atomicity(&mut self) -> Result<(AtomicOrdering, bool)> {
        let mut single_thread = false;
        if self.text.eat_word("syncscope") {
            self.text.expect(b'(')?;
            single_thread = self.text.string()? == "singlethread";
            self.text.expect(b')')?;
        }
        let mut atomicity = AtomicOrdering::None;
        loop {
            atomicity = match self.text.word() {
                "unordered" | "monotonic" if atomicity == AtomicOrdering::None => {
                    AtomicOrdering::Relaxed
                }
                "monotonic" => atomicity,
                "acquire" | "release" | "acq_rel" | "seq_cst" => AtomicOrdering::Ordered,
                _ => return Ok((atomicity, single_thread)),
            };
            self.text.advance();
        }
    }

    /// What follows the operands of an instruction that touches memory.
    fn access(&mut self, pointer: Operand, flags: &Flags) -> Result<MemoryAccess> {
        self.module.types.check(pointer.ty, TypeId::POINTER)?;
        let (atomicity, _) = self.atomicity()?;
        let align = if self.continues() { Some(self.alignment()?) } else { None };
        Ok(MemoryAccess { pointer, align, volatile: flags.volatile, atomicity })
    }

    fn atomic(&mut self, opcode: &str, flags: &Flags) -> Result<Typed<'s>> {
        Ok(match opcode {
            "fence" => (TypeId::VOID, Operation::Fence { single_thread: self.atomicity()?.1 }),
            "cmpxchg" => {
                let pointer = self.operand()?;
                self.text.expect(b',')?;
                let pair = self.typed_pair()?;
                let both = Type::Struct { fields: vec![pair[0].ty, TypeId::I1], packed: false };
                let access = self.access(pointer, flags)?;
                (self.module.types.intern(both), Operation::CompareExchange(access, pair))
            }
            _ => {
                let modify = self.keyword(rmw_op, "an atomic operation that is supported")?;
                let (pointer, value) = (self.operand()?, self.next_operand()?);
                (value.ty, Operation::AtomicRmw(self.access(pointer, flags)?, modify, value))
            }
        })
    }

    fn member_access(&mut self, insert: bool) -> Result<Typed<'s>> {
        let aggregate = self.operand()?;
        let new = if insert { Some(self.next_operand()?) } else { None };
        let (mut member, mut indices) = (aggregate.ty, Indices::new());
        while self.continues() {
            let (index, types) = (self.text.number::<u32>()?, &self.module.types);
            let missing =
                || Diag::new(format_args!("`{}` has no member {index}", types.display(member)));
            member = types.member(member, index.into()).ok_or_else(missing)?;
            indices.push(index);
        }
        let Some(new) = new else {
            return Ok((member, Operation::ExtractValue(aggregate, indices)));
        };
        self.module.types.check(new.ty, member)?;
        Ok((aggregate.ty, Operation::InsertValue(aggregate, new, indices)))
    }

    fn lane_access(&mut self, opcode: &str) -> Result<Typed<'s>> {
        let (vector, second) = (self.operand()?, self.next_operand()?);
        let (lane, _) = self.module.types.lanes(vector.ty);
        ensure!(lane != vector.ty, "`{opcode}` needs a vector");
        Ok(match opcode {
            "extractelement" => (lane, Operation::ExtractElement(vector, second)),
            "insertelement" => {
                self.module.types.check(second.ty, lane)?;
                (vector.ty, Operation::InsertElement(vector, second, self.next_operand()?))
            }
            _ => {
                self.module.types.check(second.ty, vector.ty)?;
                let mask = self.next_operand()?;
                ensure!(
                    matches!(self.module.types[mask.ty], Type::Vector(_, TypeId::I32)),
                    "a mask is a vector of `i32`"
                );
                (self.with_lanes_of(mask.ty, lane), Operation::Shuffle([vector, second], mask))
            }
        })
    }

    fn call(&mut self, tail: Tail) -> Result<Typed<'s>> {
        let convention = self.calling_convention()?;
        let (attributes, written) = (self.param_attributes()?, self.any_type()?);
        let (ty, named) = match self.module.types[written] {
            Type::Function { result, ref params, variadic } => {
                (result, variadic.then_some(params.len()))
            }
            _ => (written, None),
        };
        let callee = match self.text.eat_word("asm") {
            true => Callee::Assembly(self.assembly()?),
            false => Callee::Pointer(self.operand_of(TypeId::POINTER)?),
        };
        let (mut params, mut arguments) = (SmallVec::new(), SmallVec::new());
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            let param = parser.param()?;
            params.push(param);
            arguments.push(match param.ty {
                TypeId::METADATA => parser.metadata_argument()?,
                ty => parser.operand_of(ty)?,
            });
            Ok(())
        })?;
        ensure!(named.is_none_or(|named| named <= params.len()), "this call has too few arguments");
        let (result, attributes) = (Param { ty, attributes }, self.function_attributes()?);
        if self.text.eat(b'[') {
            self.list(b']', Self::operand_bundle)?;
        }
        let call = Call { callee, tail, convention, result, params, arguments, named, attributes };
        Ok((ty, Operation::Call(Box::new(call))))
    }

    fn assembly(&mut self) -> Result<Assembly<'s>> {
        // These are harmless: no assembly is dropped, its calls are seen, and only x86 has dialects.
        while matches!(self.text.word(), "sideeffect" | "alignstack" | "inteldialect") {
            self.text.advance();
        }
        let template = self.text.string()?;
        self.text.expect(b',')?;
        Ok(Assembly { template, constraints: self.text.take(Kind::String, "constraints")?.text })
    }

    /// Its value is the number of its node, if it has one.
    fn metadata_argument(&mut self) -> Result<Operand> {
        let number =
            self.text.token.text.parse().ok().filter(|_| self.text.token.kind == Kind::Metadata);
        self.record_argument()?;
        Ok(Operand { ty: TypeId::METADATA, value: number.map_or(Value::Undefined, Value::Small) })
    }

    /// Skips a bundle that only states a fact, as those of `llvm.assume` do.
    fn operand_bundle(&mut self) -> Result<()> {
        let tag = self.text.token;
        OPERAND_BUNDLES.meaning(tag.text).map_err(|error| error.at(tag.offset))?;
        self.text.skip_keyword()
    }
}
