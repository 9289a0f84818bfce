// Arithmetic and bitwise operators.
#include "vm/jit/compiler.h"

#include "vm/runtime/number.h"

typedef struct {
    int operation;
    int target;
    int left;
    int right;
    Value witness;
} Operation;

int second_operand(Compiler *self) {
    const Instruction *pc = running(self);
    if (opcode_info[pc->opcode].c != ROLE_CONSTANT) {
        return slot_of(self, pc->c);
    }
    define_constant(self, scratch_slot(self) + SCRATCH_KEY, instruction_constant(pc));
    return scratch_slot(self) + SCRATCH_KEY;
}

static bool is_commutative(int operation) {
    return operation == LUA_OPADD || operation == LUA_OPMUL ||
           (operation >= LUA_OPBAND && operation <= LUA_OPBXOR);
}

static void swap_operands(Operation *operation) {
    int left = operation->left;
    operation->left = operation->right;
    operation->right = left;
}

// ---- Integers ----

void convert_to_integer(Compiler *self, int target, int slot) {
    Register number = use(self, slot), integer = take_register(self, false);
    encode(self->code, FLOAT_TO_INTEGER, integer, in(number));
    encode(self->code, XOR_FLOAT, XMM0, in(XMM0));
    encode(self->code, INTEGER_TO_FLOAT, XMM0, in(integer));
    encode(self->code, CMP_FLOAT, XMM0, in(number));
    fail_if(self, IF_UNORDERED);
    fail_if(self, IF_NOT_EQUAL);
    int64_t witness = 0;
    float_to_integer(self->witnesses[slot].as.number, &witness);
    define(self, target, TAG_INTEGER, integer, integer_value(witness));
}

static Register combine(Compiler *self, const Operation *operation, Encoding encoding) {
    int32_t small;
    bool is_small = is_small_constant(self, operation->right, &small);
    Place right = is_small ? in(RAX) : use_place(self, operation->right);
    Register result = use_for_result(self, operation->left, operation->target);
    if (!is_small) {
        encode(self->code, encoding, result, right);
    } else if (encoding != IMUL) {
        emit_immediate(self->code, encoding, in(result), small);
    } else if (small > 0 && (small & (small - 1)) == 0) {
        emit_immediate(self->code, SHL, in(result), __builtin_ctz((unsigned)small));
    } else {
        emit_multiply(self->code, result, in(result), small);
    }
    return result;
}

// Leaves the quotient in RDX. For a negative dividend x it is ~(~x / divisor), so what is divided
// is never negative, and 64 bits of reciprocal are exact.
static void divide_by_positive(Compiler *self, Register dividend, int divisor) {
    Assembler *code = self->code;
    emit_move(code, RCX, dividend);
    emit_immediate(code, SAR, in(RCX), 63);
    emit_move(code, RAX, dividend);
    encode(code, XOR, RAX, in(RCX));
    if (is_constant(self, divisor)) {
        uint64_t number = slot_at(self, divisor)->constant;
        int bits = 64 - __builtin_clzll(number - 1);
        emit_constant(code, RDX, (uint64_t)(((unsigned __int128)1 << (63 + bits)) / number) + 1);
        emit_unary(code, MUL, in(RDX));
        emit_immediate(code, SHR, in(RDX), bits - 1);
    } else {
        encode(code, XOR_32, RDX, in(RDX));
        emit_unary(code, DIV, in(slot_at(self, divisor)->holder));
        emit_move(code, RDX, RAX);
    }
    encode(code, XOR, RDX, in(RCX));
}

static Outcome divide(Compiler *self, const Operation *operation, Register *result) {
    Assembler *code = self->code;
    bool wants_quotient = operation->operation == LUA_OPIDIV;
    int64_t number = (int64_t)slot_at(self, operation->right)->constant;
    bool is_fixed = is_constant(self, operation->right);
    if (is_fixed ? number <= 0 : self->tried & TRIED_FAST_PATH) {
        return GIVE_UP;
    }
    if (is_fixed && (number & (number - 1)) == 0) {
        *result = use_for_result(self, operation->left, operation->target);
        if (wants_quotient) {
            emit_immediate(code, SAR, in(*result), __builtin_ctzll((uint64_t)number));
        } else if (fits_32(number - 1)) {
            emit_immediate(code, AND, in(*result), (int32_t)(number - 1));
        } else {
            encode(code, AND, *result,
                   constant_place(constant_for(self, integer_value(number - 1))));
        }
        return GO_ON;
    }
    Place divisor = use_place(self, operation->right);
    if (!is_fixed) {
        encode(code, TEST, divisor.base, divisor);
        rule_out_if(self, IF_LESS_EQUAL, TRIED_FAST_PATH);
    }
    *result = use_for_result(self, operation->left, operation->target);
    divide_by_positive(self, *result, operation->right);
    if (wants_quotient) {
        emit_move(code, *result, RDX);
    } else {
        encode(code, IMUL, RDX, divisor);
        encode(code, SUB, *result, in(RDX));
    }
    return GO_ON;
}

static Outcome shift(Compiler *self, const Operation *operation, Register *result) {
    Encoding encoding = operation->operation == LUA_OPSHL ? SHL : SHR;
    int32_t count;
    if (is_small_constant(self, operation->right, &count) && count > -64 && count < 64) {
        *result = use_for_result(self, operation->left, operation->target);
        emit_immediate(self->code, count >= 0 ? encoding : encoding ^ SHL ^ SHR, in(*result),
                       abs(count));
        return GO_ON;
    }
    if (self->tried & TRIED_FAST_PATH) {
        return GIVE_UP;
    }
    load_payload(self, RCX, operation->right);
    emit_immediate(self->code, CMP, in(RCX), 63);
    rule_out_if(self, IF_ABOVE, TRIED_FAST_PATH);
    *result = use_for_result(self, operation->left, operation->target);
    emit_unary(self->code, encoding, in(*result));
    return GO_ON;
}

static Outcome on_integers(Compiler *self, Operation *operation) {
    static const Encoding encodings[] = {
        [LUA_OPADD] = ADD, [LUA_OPSUB] = SUB,  [LUA_OPMUL] = IMUL, [LUA_OPBAND] = AND,
        [LUA_OPBOR] = OR,  [LUA_OPBXOR] = XOR, [LUA_OPUNM] = NEG,  [LUA_OPBNOT] = NOT,
    };
    Register result;
    switch (operation->operation) {
    case LUA_OPMOD:
    case LUA_OPIDIV:
        TRY(divide(self, operation, &result));
        break;
    case LUA_OPSHL:
    case LUA_OPSHR:
        TRY(shift(self, operation, &result));
        break;
    case LUA_OPUNM:
    case LUA_OPBNOT:
        result = use_for_result(self, operation->left, operation->target);
        emit_unary(self->code, encodings[operation->operation], in(result));
        break;
    default:
        result = combine(self, operation, encodings[operation->operation]);
    }
    define(self, operation->target, TAG_INTEGER, result, operation->witness);
    return GO_ON;
}

// ---- Floats ----

static void load_float(Compiler *self, Register holder, int slot) {
    Place place = use_as_float(self, slot, holder);
    if (place.kind == PLACE_REGISTER) {
        emit_move(self->code, holder, place.base);
    } else {
        encode(self->code, LOAD_FLOAT, holder, place);
    }
}

void call_float_function(Compiler *self, int target, const void *function, int left, int right) {
    load_float(self, XMM0, left);
    load_float(self, XMM1, right);
    forget(self, target, target + 1);
    prepare_pure_call(self);
    finish_pure_call(self, function);
    Register result = take_register(self, true);
    emit_move(self->code, result, XMM0);
    define(self, target, TAG_FLOAT, result, no_witness());
}

static double raise_to_power(double base, double exponent) {
    return float_power(base, exponent);
}

// Multiplying by the reciprocal of a power of two gives the very same float, several times sooner.
static void multiply_instead(Compiler *self, Operation *operation) {
    double divisor = number_to_float(self->witnesses[operation->right]);
    int exponent;
    if (fabs(frexp(divisor, &exponent)) == 0.5 && isnormal(1 / divisor)) {
        operation->operation = LUA_OPMUL;
        operation->right = scratch_slot(self);
        define_constant(self, operation->right, float_value(1 / divisor));
    }
}

static Outcome on_floats(Compiler *self, Operation *operation) {
    static const Encoding encodings[] = {
        [LUA_OPADD] = ADD_FLOAT, [LUA_OPSUB] = SUB_FLOAT,  [LUA_OPMUL] = MUL_FLOAT,
        [LUA_OPDIV] = DIV_FLOAT, [LUA_OPIDIV] = DIV_FLOAT, [LUA_OPUNM] = XOR_FLOAT,
    };
    if (operation->operation == LUA_OPPOW && is_constant(self, operation->right) &&
        number_to_float(self->witnesses[operation->right]) == 2) {
        operation->operation = LUA_OPMUL;
        operation->right = operation->left;
    }
    if (operation->operation == LUA_OPDIV && is_constant(self, operation->right)) {
        multiply_instead(self, operation);
    }
    if (operation->operation == LUA_OPPOW || operation->operation == LUA_OPMOD) {
        call_float_function(self, operation->target,
                            operation->operation == LUA_OPPOW ? raise_to_power : float_modulo,
                            operation->left, operation->right);
        self->witnesses[operation->target] = operation->witness;
        return GO_ON;
    }
    Place right = operation->operation == LUA_OPUNM ? DATA(sign_bit)
                                                    : use_as_float(self, operation->right, XMM0);
    Register result;
    if (tag_of(self, operation->left) == TAG_FLOAT) {
        result = use_for_result(self, operation->left, operation->target);
    } else {
        result = take_register(self, true);
        load_float(self, result, operation->left);
    }
    encode(self->code, encodings[operation->operation], result, right);
    if (operation->operation == LUA_OPIDIV) {
        emit_round(self->code, result, result, ROUND_DOWN);
    }
    define(self, operation->target, TAG_FLOAT, result, operation->witness);
    return GO_ON;
}

// ---- The instruction ----

static Outcome make_integer(Compiler *self, int *slot, int scratch) {
    int64_t ignored;
    if (tag_of(self, *slot) == TAG_INTEGER) {
        return GO_ON;
    }
    if (!has_witness(self, *slot)) {
        return defer(self);
    }
    if (self->attempts >= MAX_ATTEMPTS || !number_to_integer(self->witnesses[*slot], &ignored)) {
        return GIVE_UP;
    }
    convert_to_integer(self, scratch, *slot);
    *slot = scratch;
    return GO_ON;
}

Outcome translate_arithmetic(Compiler *self) {
    const Instruction *pc = running(self);
    const OpcodeInfo *info = &opcode_info[pc->opcode];
    Operation operation = {(int)info->metamethod, slot_of(self, pc->a), slot_of(self, pc->b), 0,
                           no_witness()};
    operation.right = info->c == ROLE_NONE ? operation.left : second_operand(self);
    if (info->x == ROLE_NUMBER && pc->x) {
        swap_operands(&operation);
    }
    TRY(know_tag(self, operation.left));
    TRY(know_tag(self, operation.right));
    if (!is_number_tag(tag_of(self, operation.left)) ||
        !is_number_tag(tag_of(self, operation.right))) {
        return call_binary_metamethod(self, info->metamethod, operation.left, operation.right);
    }
    if (has_witness(self, operation.left) && has_witness(self, operation.right) &&
        !number_arithmetic(operation.operation, self->witnesses[operation.left],
                           self->witnesses[operation.right], &operation.witness)) {
        operation.witness = no_witness();
    }
    if (is_constant(self, operation.left) && is_constant(self, operation.right) &&
        operation.witness.tag != TAG_UNKNOWN) {
        define_constant(self, operation.target, operation.witness);
        return GO_ON;
    }
    if (operation.operation >= LUA_OPBAND && operation.operation != LUA_OPUNM) {
        TRY(make_integer(self, &operation.left, scratch_slot(self)));
        TRY(make_integer(self, &operation.right, scratch_slot(self) + 1));
    }
    bool are_integers =
        tag_of(self, operation.left) == TAG_INTEGER && tag_of(self, operation.right) == TAG_INTEGER;
    // The operand that is overwritten goes first. Floats stay, as the order decides a NaN's sign.
    if (are_integers && is_commutative(operation.operation) &&
        (is_constant(self, operation.left) || operation.right == operation.target)) {
        swap_operands(&operation);
    }
    return are_integers && operation.operation != LUA_OPDIV && operation.operation != LUA_OPPOW
               ? on_integers(self, &operation)
               : on_floats(self, &operation);
}

// Text is joined by the slow path. Only a metamethod on two operands is worth more.
Outcome translate_concatenation(Compiler *self) {
    int left = slot_of(self, running(self)->a), right = left + 1;
    if (running(self)->b != 2 ||
        (self->witnesses[left].tag != TAG_TABLE && self->witnesses[right].tag != TAG_TABLE)) {
        return GIVE_UP;
    }
    TRY(know_tag(self, left));
    TRY(know_tag(self, right));
    return call_binary_metamethod(self, META_CONCAT, left, right);
}
