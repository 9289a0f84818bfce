#include "vm/bytecode/listing.h"

#include "vm/runtime/number.h"

static const char *name_text(const String *name) {
    return name ? name->bytes : "?";
}

static void print_constant(FILE *output, Value constant) {
    if (is_number(constant)) {
        char text[NUMBER_TEXT_SIZE];
        number_to_text(constant, text);
        fprintf(output, " %s", text);
    } else if (constant.tag == TAG_STRING) {
        const String *string = constant.as.string;
        fputs(" \"", output);
        for (size_t index = 0; index < string->length && index < SHORT_STRING_LIMIT; index++) {
            uint8_t byte = (uint8_t)string->bytes[index];
            bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
            fprintf(output, is_plain ? "%c" : "\\%03d", byte);
        }
        fputs(string->length > SHORT_STRING_LIMIT ? "\"..." : "\"", output);
    } else {
        fputs(is_nil(constant) ? " nil" : is_truthy(constant) ? " true" : " false", output);
    }
}

static void print_operand(FILE *output, const Prototype *prototype, const Instruction *instruction,
                          OperandRole role, int32_t operand) {
    switch (role) {
    case ROLE_NONE:
        break;
    case ROLE_NUMBER:
        fprintf(output, " %d", operand);
        break;
    case ROLE_READ:
    case ROLE_WRITE:
    case ROLE_UPDATE:
        fprintf(output, " r%d", operand);
        break;
    case ROLE_UPVALUE:
        fprintf(output, " u%d(%s)", operand, name_text(prototype->upvalues[operand].name));
        break;
    case ROLE_CONSTANT:
        print_constant(output, instruction_constant(instruction));
        break;
    case ROLE_KEY:
        print_constant(output, prototype->constants[operand]);
        break;
    case ROLE_CHILD:
        fprintf(output, " f%d(%s)", operand, name_text(prototype->children[operand]->name));
        break;
    case ROLE_JUMP:
        fprintf(output, " -> %td", instruction - prototype->code + operand);
        break;
    }
}

void instruction_print(FILE *output, const Prototype *prototype, const Instruction *instruction) {
    const OpcodeInfo *info = &opcode_info[instruction->opcode];
    fputs(info->name, output);
    print_operand(output, prototype, instruction, info->a, instruction->a);
    print_operand(output, prototype, instruction, info->b, instruction->b);
    print_operand(output, prototype, instruction, info->c, instruction->c);
    print_operand(output, prototype, instruction, info->x, instruction->x);
}

void prototype_print(FILE *output, const Prototype *prototype) {
    fprintf(output, "function %s, lines %d to %d: %d%s parameters, %d registers\n",
            name_text(prototype->name), prototype->first_line, prototype->last_line,
            prototype->parameter_count, prototype->is_vararg ? "+" : "", prototype->frame_size);
    for (uint32_t index = 0; index < prototype->code_size; index++) {
        fprintf(output, "%6u [%d] ", index, prototype_line(prototype, &prototype->code[index]));
        instruction_print(output, prototype, &prototype->code[index]);
        fputc('\n', output);
    }
    for (uint32_t index = 0; index < prototype->local_count; index++) {
        const LocalInfo *local = &prototype->locals[index];
        fprintf(output, "  local %s: r%d from %u until %u\n", name_text(local->name), local->slot,
                local->start, local->end);
    }
    for (int index = 0; index < prototype->upvalue_count; index++) {
        const UpvalueInfo *upvalue = &prototype->upvalues[index];
        fprintf(output, "  upvalue %s: %c%d%s\n", name_text(upvalue->name),
                upvalue->in_register ? 'r' : 'u', upvalue->index,
                upvalue->immutable ? ", immutable" : "");
    }
    for (uint32_t index = 0; index < prototype->child_count; index++) {
        prototype_print(output, prototype->children[index]);
    }
}
