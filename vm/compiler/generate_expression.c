// Code for the values of expressions.
#include "vm/compiler/generator.h"

#include "vm/runtime/frame.h"

// A constructor stores its items in batches, and at once when registers run short.
enum { ITEMS_PER_BATCH = 50, CROWDED_REGISTERS = 200 };

// ---- Operands ----

static void become_register(Expression *expression, int slot) {
    expression->kind = EXPRESSION_REGISTER;
    expression->operation = (uint8_t)slot;
}

int generate_next(Generator *generator, Expression *expression) {
    generate_into(generator, expression, generator->free);
    return generator->free++;
}

int generate_anywhere(Generator *generator, Expression *expression) {
    if (is_plain_local(expression)) {
        return expression->variable->slot;
    }
    if (expression->kind == EXPRESSION_REGISTER && expression->operation < generator->free) {
        return expression->operation;
    }
    return generate_next(generator, expression);
}

void generate_now(Generator *generator, Expression *expression) {
    become_register(expression, generate_next(generator, expression));
}

static void generate_right_first(Generator *generator, const Expression *binary, int *left,
                                 int *right) {
    *right = generate_anywhere(generator, binary->right);
    if (!is_plain_local(binary->left)) {
        binary->left->use_line = LINE_OF_NEXT;
    }
    *left = generate_anywhere(generator, binary->left);
}

void generate_operands(Generator *generator, const Expression *binary, int *left, int *right) {
    if (is_read_late(binary->left)) {
        generate_right_first(generator, binary, left, right);
    } else {
        *left = generate_anywhere(generator, binary->left);
        *right = generate_anywhere(generator, binary->right);
    }
}

static bool is_chained(const Expression *expression) {
    return expression->kind >= EXPRESSION_ARITHMETIC;
}

// Evaluates a chain such as a.b.c or a + b + c from the inside out, up to the left operand of its
// last step. Each step leaves its value in `free`, where the next one takes it from.
static void collapse_chain(Generator *generator, Expression *last) {
    Expression *step = last;
    while (is_chained(step->left)) {
        step->left->next = step; // A left operand is in no list, so its link is spare.
        step = step->left;
    }
    for (; step != last; step = step->next) {
        generate_into(generator, step, generator->free);
        become_register(step, generator->free);
    }
}

// ---- Lists and calls ----

static void generate_results(Generator *generator, Expression *expression, int wanted) {
    if (expression->kind == EXPRESSION_CALL) {
        generate_call(generator, expression, wanted);
    } else if (wanted != 0) {
        use_registers(generator, generator->free + 1);
        emit(generator, expression->line, OP_VARARG, generator->free, 0,
             count_operand(generator, wanted), 0);
    }
}

int generate_list(Generator *generator, Expression *list, int wanted, int line) {
    int first = generator->free;
    int count = 0;
    for (; list; list = list->next, count++) {
        if (!list->next && expression_is_open(list)) {
            if (wanted == OPEN_LIST) {
                generate_results(generator, list, OPEN_LIST);
                return OPEN_LIST;
            }
            generate_results(generator, list, wanted > count ? wanted - count : 0);
            count = wanted;
            break;
        }
        generate_next(generator, list);
    }
    if (wanted == OPEN_LIST) {
        return count;
    }
    generator->free = first;
    reserve_registers(generator, wanted);
    if (count < wanted) {
        emit_nils(generator, line, first + count, wanted - count);
    }
    return wanted;
}

void generate_call(Generator *generator, Expression *call, int wanted) {
    int self_count = call->operation;
    int base = generate_next(generator, call->left);
    reserve_registers(generator, HEADER_SLOTS - 1 + self_count);
    int count = generate_list(generator, call->right, OPEN_LIST, call->line);
    emit(generator, call->line, OP_CALL, base,
         count == OPEN_LIST ? 0 : count_operand(generator, count + self_count),
         count_operand(generator, wanted), 0);
    generator->free = base;
}

static void generate_method(Generator *generator, Expression *method, int target) {
    int line = method->line;
    int object = generate_anywhere(generator, method->left);
    int self = target + HEADER_SLOTS;
    use_registers(generator, self + 1);
    if (is_field_name(method->right)) {
        emit(generator, line, OP_METHOD, target, object, 0,
             string_index(generator, method->right->symbol));
        return;
    }
    emit(generator, line, OP_MOVE, self, object, 0, 0);
    generator->free = target;
    generate_into(generator, method->right, target);
    emit(generator, line, OP_GET_INDEX, target, self, target, 0);
}

// ---- Tables ----

static bool is_element_number(const Expression *key) {
    return key->kind == EXPRESSION_CONSTANT && key->operation == TAG_INTEGER &&
           key->payload.integer >= 0 && key->payload.integer <= INT32_MAX;
}

static void generate_index(Generator *generator, Expression *index, int target) {
    Expression *object = index->left;
    Expression *key = index->right;
    int line = index->use_line;
    if (is_field_name(key)) {
        bool is_upvalue = object->kind == EXPRESSION_UPVALUE;
        int table = is_upvalue ? object->operation : generate_anywhere(generator, object);
        emit(generator, line, is_upvalue ? OP_GET_GLOBAL : OP_GET_FIELD, target, table, 0,
             string_index(generator, key->symbol));
    } else if (is_element_number(key)) {
        emit(generator, line, OP_GET_ELEMENT, target, generate_anywhere(generator, object), 0,
             (int32_t)key->payload.integer);
    } else {
        int table;
        int slot;
        if (object->kind == EXPRESSION_UPVALUE) {
            generate_right_first(generator, index, &table, &slot);
        } else {
            generate_operands(generator, index, &table, &slot);
        }
        emit(generator, line, OP_GET_INDEX, target, table, slot, 0);
    }
}

void generate_store(Generator *generator, int line, Expression *object, Expression *key,
                    int source) {
    object->use_line = key->use_line = line;
    if (is_field_name(key)) {
        bool is_upvalue = object->kind == EXPRESSION_UPVALUE;
        int table = is_upvalue ? object->operation : generate_anywhere(generator, object);
        emit(generator, line, is_upvalue ? OP_SET_GLOBAL : OP_SET_FIELD, table, source, 0,
             string_index(generator, key->symbol));
        return;
    }
    int table = generate_anywhere(generator, object);
    if (is_element_number(key)) {
        emit(generator, line, OP_SET_ELEMENT, table, source, 0, (int32_t)key->payload.integer);
    } else {
        emit(generator, line, OP_SET_INDEX, table, source, generate_anywhere(generator, key), 0);
    }
}

// Returns whether the key names a field.
static bool generate_pair(Generator *generator, int line, int table, Expression *key,
                          Expression *value) {
    int free = generator->free;
    if (!is_read_late(key)) {
        generate_now(generator, key);
    }
    Expression object;
    become_register(&object, table);
    generate_store(generator, line, &object, key, generate_anywhere(generator, value));
    generator->free = free;
    return is_field_name(key);
}

static bool generate_datum(Generator *generator, int table, const Expression *datum) {
    Expression key = {
        .kind = EXPRESSION_CONSTANT, .operation = datum->key_tag, .payload = datum->key};
    Expression value = {.kind = EXPRESSION_CONSTANT,
                        .operation = datum->operation,
                        .use_line = datum->line,
                        .payload = datum->payload};
    return generate_pair(generator, datum->line, table, &key, &value);
}

// Builds it in `free`.
static void generate_table(Generator *generator, const Expression *constructor) {
    int table = reserve_registers(generator, 1);
    uint32_t position = generator->code_size;
    emit(generator, constructor->line, OP_NEW_TABLE, table, 0, 0, 0);
    int field_count = 0;
    int32_t stored = 0;
    for (Expression *item = constructor->right; item; item = item->next) {
        bool is_open = !item->next && expression_is_open(item);
        if (item->kind == EXPRESSION_PAIR) {
            field_count += generate_pair(generator, item->line, table, item->left, item->right);
        } else if (item->kind == EXPRESSION_DATUM) {
            field_count += generate_datum(generator, table, item);
        } else if (is_open) {
            generate_results(generator, item, OPEN_LIST);
        } else {
            generate_next(generator, item);
        }
        int waiting = generator->free - table - 1 + is_open;
        if (waiting > 0 &&
            (!item->next || waiting == ITEMS_PER_BATCH || generator->free > CROWDED_REGISTERS)) {
            emit(generator, item->next ? item->use_line : constructor->closing_line, OP_SET_LIST,
                 table, is_open ? 0 : waiting + 1, 0, stored);
            stored += waiting;
            generator->free = table + 1;
        }
    }
    generator->code[position].b = (uint8_t)(field_count < UINT8_MAX ? field_count : UINT8_MAX);
    generator->code[position].x = stored;
}

// ---- Operators ----

static void generate_arithmetic(Generator *generator, const Expression *expression, int target) {
    int operation = expression->operation;
    bool is_swapped = (operation == LUA_OPADD || operation == LUA_OPMUL) &&
                      expression_is_number(expression->left);
    const Expression *constant = is_swapped ? expression->left : expression->right;
    if (expression_is_number(constant)) {
        int operand =
            generate_anywhere(generator, is_swapped ? expression->right : expression->left);
        set_constant(generator,
                     emit(generator, expression->line, OP_ADD_CONSTANT + operation, target, operand,
                          0, is_swapped),
                     constant);
        return;
    }
    int left;
    int right;
    generate_operands(generator, expression, &left, &right);
    emit(generator, expression->line, OP_ADD + operation, target, left, right, 0);
}

// Builds it in `free`.
static void generate_concat(Generator *generator, const Expression *expression) {
    int first = generator->free;
    for (Expression *operand = expression->left; operand; operand = operand->next) {
        generate_next(generator, operand);
    }
    emit(generator, expression->line, OP_CONCAT, first, generator->free - first, 0, 0);
}

static void emit_move(Generator *generator, int line, int target, int source) {
    if (target != source) {
        emit(generator, line, OP_MOVE, target, source, 0, 0);
    }
}

static void generate_leaf(Generator *generator, const Expression *leaf, int target) {
    int line = leaf->use_line;
    if (leaf->kind == EXPRESSION_REGISTER) {
        emit_move(generator, line, target, leaf->operation);
    } else if (leaf->kind == EXPRESSION_UPVALUE) {
        emit(generator, line, OP_GET_UPVALUE, target, leaf->operation, 0, 0);
    } else if (is_plain_local(leaf)) {
        emit_move(generator, line, target, leaf->variable->slot);
    } else if (leaf->kind == EXPRESSION_LOCAL) {
        emit(generator, line, OP_GET_CELL, target, leaf->variable->slot, 0, 0);
    } else if (leaf->operation == TAG_NIL) {
        emit_nils(generator, line, target, 1);
    } else {
        set_constant(generator, emit(generator, line, OP_LOAD_CONSTANT, target, 0, 0, 0), leaf);
    }
}

void generate_into(Generator *generator, Expression *expression, int target) {
    int free = generator->free;
    use_registers(generator, target + 1);
    if (is_chained(expression) && is_chained(expression->left)) {
        collapse_chain(generator, expression);
    }
    switch ((ExpressionKind)expression->kind) {
    case EXPRESSION_VARARG:
        emit(generator, expression->line, OP_VARARG, free, 0, 2, 0);
        use_registers(generator, free + 1);
        emit_move(generator, expression->use_line, target, free);
        break;
    case EXPRESSION_FUNCTION:
        emit(generator, expression->line, OP_CLOSURE, target, 0, 0,
             (int32_t)expression->function->index);
        break;
    case EXPRESSION_TABLE:
        if (expression->right) {
            generate_table(generator, expression);
            emit_move(generator, expression->use_line, target, free);
        } else {
            emit(generator, expression->line, OP_NEW_TABLE, target, 0, 0, 0);
        }
        break;
    case EXPRESSION_UNARY:
        emit(generator, expression->line, expression->operation, target,
             generate_anywhere(generator, expression->right), 0, 0);
        break;
    case EXPRESSION_CONCAT:
        generate_concat(generator, expression);
        emit_move(generator, expression->use_line, target, free);
        break;
    case EXPRESSION_AND:
    case EXPRESSION_OR:
    case EXPRESSION_COMPARISON:
        generate_truth_into(generator, expression, target);
        break;
    case EXPRESSION_ARITHMETIC:
        generate_arithmetic(generator, expression, target);
        break;
    case EXPRESSION_INDEX:
        generate_index(generator, expression, target);
        break;
    case EXPRESSION_METHOD:
        generate_method(generator, expression, target);
        break;
    case EXPRESSION_CALL:
        generate_call(generator, expression, 1);
        emit_move(generator, expression->use_line, target, free);
        break;
    default:
        generate_leaf(generator, expression, target);
    }
    generator->free = free;
}
