"""Which bindings a shader's instructions read and write, worked out apart from Pumice's own reflection."""

DECORATE, BINDING, DESCRIPTOR_SET = 71, 33, 34
FUNCTION, FUNCTION_PARAMETER, FUNCTION_CALL = 54, 55, 57
LOAD, STORE, IMAGE_WRITE, ATOMIC_LOAD, ATOMIC_STORE = 61, 62, 99, 227, 228
TYPE_POINTER, PHYSICAL_STORAGE_BUFFER, ACCESS_CHAIN = 32, 5349, 65
POINTERS = -1  # stands for a set, in which binding 0 is a pointer that is read, and 1 a pointer that is updated
HANDLE_TYPES = {25, 26, 27}  # image, sampler, sampled image: loading one of these touches no memory
DERIVES = {60, 65, 66, 83, 86, 100}  # texel pointer, access chains, copy, sampled image, image
IMAGE_READS = range(87, 99)
ATOMIC_UPDATES = {*range(229, 243), 6035}


def binding_accesses(words):
    """The sets of (set, binding) that are read and that are written."""
    instructions, at = [], 5
    while at < len(words):
        instructions.append((words[at] & 0xFFFF, words[at + 1 : at + (words[at] >> 16)]))
        at += words[at] >> 16

    decorations = {tuple(operands[:2]): operands[2:] for opcode, operands in instructions if opcode == DECORATE}
    handle_types = {operands[0] for opcode, operands in instructions if opcode in HANDLE_TYPES}
    sources, parameters, calls, read, written = {}, {}, [], set(), set()
    for opcode, operands in instructions:
        if opcode == FUNCTION:
            current = parameters[operands[1]] = []
        elif opcode == FUNCTION_PARAMETER:
            current.append(operands[1])
        elif opcode == FUNCTION_CALL:
            calls.append(operands[2:])
        elif opcode in DERIVES or (opcode == LOAD and operands[0] in handle_types):
            sources[operands[1]] = [operands[2]]
        elif opcode in (LOAD, ATOMIC_LOAD) or opcode in IMAGE_READS:
            read.add(operands[2])
        elif opcode in (STORE, IMAGE_WRITE, ATOMIC_STORE):
            written.add(operands[0])
        elif opcode in ATOMIC_UPDATES:
            read.add(operands[2])
            written.add(operands[2])
    for function, *arguments in calls:
        for parameter, argument in zip(parameters[function], arguments, strict=True):
            sources.setdefault(parameter, []).append(argument)

    def bindings(ids):
        own = {(*decorations[i, DESCRIPTOR_SET], *decorations[i, BINDING]) for i in ids if (i, BINDING) in decorations}
        return own.union(*(bindings(sources[i]) for i in ids if i in sources))

    physical = {
        args[0] for opcode, args in instructions if opcode == TYPE_POINTER and args[1] == PHYSICAL_STORAGE_BUFFER
    }
    pointed = {args[1] for opcode, args in instructions if opcode == ACCESS_CHAIN and args[0] in physical}
    return (
        bindings(read) | ({(POINTERS, 0), (POINTERS, 1)} if read & pointed else set()),
        bindings(written) | ({(POINTERS, 1)} if written & pointed else set()),
    )
