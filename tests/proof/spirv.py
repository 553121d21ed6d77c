"""Which bindings a shader's instructions read and write, worked out apart from Pumice's own reflection."""

DECORATE, BINDING, DESCRIPTOR_SET = 71, 33, 34
FUNCTION, FUNCTION_PARAMETER, FUNCTION_CALL = 54, 55, 57
LOAD, STORE, IMAGE_WRITE, ATOMIC_LOAD, ATOMIC_STORE = 61, 62, 99, 227, 228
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

    return bindings(read), bindings(written)
