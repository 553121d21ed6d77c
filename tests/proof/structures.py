"""The part of the capture that follows acceleration structures and rays.

Which BLASes a TLAS holds is written in the GPU's memory, and not in any call. So a program says it, in `holdings`.
"""

from dataclasses import dataclass
from types import SimpleNamespace

from proof.stream import HOST, Access, Command, Stage, Use

RAY_TRACING_BIND_POINT = 1000165000
STRUCTURE_TYPE = 1000150000  # a VkDescriptorType
TOP_LEVEL = 0
BUILD, READ, WRITE = (
    Stage.ACCELERATION_STRUCTURE_BUILD,
    Access.ACCELERATION_STRUCTURE_READ,
    Access.ACCELERATION_STRUCTURE_WRITE,
)


@dataclass(eq=False)
class Structure:
    span: tuple  # a resource, and the first and last of its cells
    members: list

    def reads(self, stage):
        members = [Use(*member.span, stage, READ, holder=self.span) for member in self.members]
        return [Use(*self.span, stage, READ), *members]


class StructureCapture:
    def CreateAccelerationStructureKHR(self, row):
        handle, buffer, offset, size, level = row
        buffer = self.objects[buffer]
        members = [self.objects["at", address] for address in self.holdings.popleft()] if level == TOP_LEVEL else []
        self.objects[handle] = Structure(
            (buffer.resource, buffer.start + offset, buffer.start + offset + size), members
        )

    def GetAccelerationStructureDeviceAddressKHR(self, row):
        self.objects["at", row[1]] = self.objects[row[0]]

    def DestroyAccelerationStructureKHR(self, row):
        if isinstance(structure := self.objects.get(row[0]), Structure):  # or it is an earlier device's
            self.events.append(Command(HOST, "destroy", [Use(*structure.span, Stage.HOST, Access.NONE)]))

    def CreateRayTracingPipelinesKHR(self, row, *modules):
        shaders = [self.objects[module] for (module,) in modules]
        together = [set().union(*accesses) for accesses in zip(*shaders, strict=True)]
        self.objects[row[0]] = SimpleNamespace(shaders={Stage.RAY_TRACING_SHADER: together})


class StructureCommands:
    def BuildAccelerationStructuresKHR(self, *rows):
        """The builds of one call are as unordered as commands with no barrier between them."""
        for row in rows:
            if len(row) == 4:
                target, source, *scratch = row
                uses = [Use(*self.objects[target].span, BUILD, WRITE, fills=1)]
                uses += [Use(*self.at(*scratch), BUILD, access, fills=1) for access in (WRITE, READ)]
                uses += self.objects[target].reads(BUILD)[1:]
                uses += [Use(*self.objects[source].span, BUILD, READ)] if source else []
                self._add("build", uses)
            else:
                uses.append(Use(*self.at(*row), BUILD, Access.SHADER_STORAGE_READ))  # a part of SHADER_READ

    def WriteAccelerationStructuresPropertiesKHR(self, handles):
        self._add("measure", [use for handle in handles for use in self.objects[handle].reads(BUILD)])

    def CopyAccelerationStructureKHR(self, row):
        source, target = (self.objects[handle] for handle in row)
        self._add("compact", [*source.reads(BUILD), Use(*target.span, BUILD, WRITE, fills=1)])

    def TraceRaysKHR(self, *regions):
        table = [Use(*self.at(*row), Stage.RAY_TRACING_SHADER, Access.SHADER_BINDING_TABLE_READ) for row in regions]
        self._add("trace", table + self._shader_uses(RAY_TRACING_BIND_POINT))


def stale_traces(events):
    """The positions of the commands that trace a TLAS which is older than one of its BLASes."""
    built, found = {}, []
    for position, event in enumerate(events):
        for use in event.uses if type(event) is Command else ():
            if use.access == WRITE:
                built[use[:3]] = position
            elif use.holder and use.stage != BUILD and built.get(use[:3], -1) > built.get(use.holder, -1):
                found.append(position)
    return found
