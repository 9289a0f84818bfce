#include "vm/runtime/dictionary.h"

static inline uint32_t hash_key(Vm *vm, Value key) {
    switch (key.tag) {
    case TAG_STRING:
        return string_hash(vm, key.as.string);
    case TAG_FALSE:
    case TAG_TRUE:
        return (uint32_t)key.tag;
    case TAG_INTEGER:
        return hash_integer(key.as.bits);
    case TAG_FLOAT:
    case TAG_POINTER:
        return (uint32_t)((key.as.bits ^ key.as.bits >> 32) * HASH_MULTIPLIER >> 32);
    default:
        return hash_integer(object_identity(vm, key.as.object));
    }
}

static Entry *find_long_string(const Dictionary *dictionary, const String *key) {
    for (uint32_t offset = *dictionary_bucket(dictionary, key->hash); offset;) {
        Entry *entry = dictionary_entry(dictionary, offset);
        if (entry->key_tag == TAG_STRING && entry->key.string->hash == key->hash &&
            strings_equal(key, entry->key.string)) {
            return entry;
        }
        offset = entry->next;
    }
    return nullptr;
}

static inline Value with_defined_bits(Value key) {
    return tag_has_payload(key.tag) ? key : boolean_value(key.tag == TAG_TRUE);
}

Entry *dictionary_find(Vm *vm, const Dictionary *dictionary, Value key) {
    uint32_t hash = hash_key(vm, key);
    if (key.tag == TAG_STRING && !string_is_short(key.as.string)) {
        return find_long_string(dictionary, key.as.string);
    }
    return dictionary_find_bits(dictionary, with_defined_bits(key), hash);
}

Entry *dictionary_append(Vm *vm, Dictionary *dictionary, Value key, Value value) {
    uint32_t *bucket = dictionary_bucket(dictionary, hash_key(vm, key));
    Entry *entry = &dictionary->entries[dictionary->used++];
    *entry =
        (Entry){with_defined_bits(key).as, value.as, (uint8_t)key.tag, (uint8_t)value.tag, *bucket};
    *bucket = (uint32_t)((char *)entry - (char *)dictionary);
    dictionary->integer_keys += key.tag == TAG_INTEGER && key.as.integer > 0;
    return entry;
}

Dictionary *dictionary_format(void *buffer, uint32_t capacity) {
    size_t bucket_bytes = dictionary_bucket_bytes(capacity);
    memset(buffer, 0, bucket_bytes);
    Dictionary *dictionary = (Dictionary *)((char *)buffer + bucket_bytes);
    *dictionary = (Dictionary){.mask = -2 * (int32_t)capacity, .capacity = capacity};
    return dictionary;
}

void dictionary_compact(Vm *vm, Dictionary *dictionary) {
    uint32_t used = dictionary->used, capacity = dictionary->capacity;
    dictionary_format(dictionary_buffer(dictionary), capacity);
    for (const Entry *entry = dictionary->entries; used--; entry++) {
        if (entry->value_tag != TAG_NIL) {
            dictionary_append(vm, dictionary, entry_key(entry), entry_value(entry));
        }
    }
}
