// The C API: tables, metatables and user values.
#include "vm/capi/api.h"

#include "vm/runtime/operations.h"
#include "vm/runtime/table.h"

static Table *table_at(Thread *thread, int index) {
    return api_slot(thread, index)->as.table;
}

void lua_createtable(lua_State *thread, int array_size, int field_count) {
    api_push(thread, table_value(table_new(thread, array_size > 0 ? (size_t)array_size : 0,
                                           field_count > 0 ? (size_t)field_count : 0)));
}

// ---- Reading ----

static int push_indexed(Thread *thread, Value object, Value key) {
    thread_touch(thread);
    return api_push(thread, operate_index(thread, object, key));
}

// Making a key collects, so each of these reads its table afterwards.
int lua_getglobal(lua_State *thread, const char *name) {
    Value key = string_value(string_from_text(thread, name));
    return push_indexed(thread, globals_of(thread->vm), key);
}

int lua_getfield(lua_State *thread, int index, const char *name) {
    Value key = string_value(string_from_text(thread, name));
    return push_indexed(thread, api_value(thread, index), key);
}

int lua_gettable(lua_State *thread, int index) {
    Value object = api_value(thread, index);
    return push_indexed(thread, object, api_pop(thread));
}

int lua_geti(lua_State *thread, int index, lua_Integer key) {
    Value object = api_value(thread, index);
    if (object.tag == TAG_TABLE) {
        Value value = table_get_integer(object.as.table, key);
        if (!is_nil(value) || !object.as.table->metatable) {
            return api_push(thread, value);
        }
    }
    return push_indexed(thread, object, integer_value(key));
}

int lua_rawget(lua_State *thread, int index) {
    const Table *table = table_at(thread, index);
    return api_push(thread, table_get(thread->vm, table, api_pop(thread)));
}

int lua_rawgeti(lua_State *thread, int index, lua_Integer key) {
    return api_push(thread, table_get_integer(table_at(thread, index), key));
}

int lua_rawgetp(lua_State *thread, int index, const void *key) {
    return api_push(thread,
                    table_get(thread->vm, table_at(thread, index), pointer_value((void *)key)));
}

int lua_next(lua_State *thread, int index) {
    const Table *table = table_at(thread, index);
    Value *pair = thread->top - 1;
    int64_t position = table_position_after(thread, table, value_load(pair));
    thread_touch(thread);
    bool found = table_next(thread->vm, table, position, pair) != 0;
    thread->top = found ? pair + 2 : pair;
    return found;
}

// ---- Writing ----

static void assign_from_top(Thread *thread, Value object, Value key, bool key_is_literal) {
    thread_touch(thread);
    operate_assign(thread, object, key, value_load(thread->top - 1), key_is_literal);
    thread->top--;
}

void lua_setglobal(lua_State *thread, const char *name) {
    Value key = string_value(string_from_text(thread, name));
    assign_from_top(thread, globals_of(thread->vm), key, true);
}

void lua_setfield(lua_State *thread, int index, const char *name) {
    Value key = string_value(string_from_text(thread, name));
    assign_from_top(thread, api_value(thread, index), key, true);
}

void lua_settable(lua_State *thread, int index) {
    assign_from_top(thread, api_value(thread, index), value_load(thread->top - 2), false);
    thread->top--;
}

void lua_seti(lua_State *thread, int index, lua_Integer key) {
    assign_from_top(thread, api_value(thread, index), integer_value(key), false);
}

void lua_rawset(lua_State *thread, int index) {
    table_set(thread, table_at(thread, index), value_load(thread->top - 2),
              value_load(thread->top - 1));
    thread->top -= 2;
}

void lua_rawseti(lua_State *thread, int index, lua_Integer key) {
    table_set_integer(thread, table_at(thread, index), key, value_load(thread->top - 1));
    thread->top--;
}

void lua_rawsetp(lua_State *thread, int index, const void *key) {
    table_set(thread, table_at(thread, index), pointer_value((void *)key),
              value_load(thread->top - 1));
    thread->top--;
}

// ---- Metatables and user values ----

int lua_getmetatable(lua_State *thread, int index) {
    Table *metatable = metatable_of(thread->vm, api_value(thread, index));
    if (metatable) {
        api_push(thread, table_value(metatable));
    }
    return metatable != nullptr;
}

int lua_setmetatable(lua_State *thread, int index) {
    Value metatable = value_load(thread->top - 1);
    metatable_set(thread, api_value(thread, index),
                  is_nil(metatable) ? nullptr : metatable.as.table);
    thread->top--;
    return 1;
}

int lua_getiuservalue(lua_State *thread, int index, int position) {
    const Userdata *userdata = api_slot(thread, index)->as.userdata;
    if (position < 1 || position > userdata->value_count) {
        lua_pushnil(thread);
        return LUA_TNONE;
    }
    return api_push(thread, userdata->values[position - 1]);
}

int lua_setiuservalue(lua_State *thread, int index, int position) {
    Userdata *userdata = api_slot(thread, index)->as.userdata;
    Value value = api_pop(thread);
    if (position < 1 || position > userdata->value_count) {
        return false;
    }
    userdata->values[position - 1] = value;
    gc_barrier(thread->vm, userdata, value);
    return true;
}
