# The plain records that recording, planning and encoding share.
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from pumice.sync.support cimport Words

cdef enum:  # queues are numbered from 0, one for each family in use
    QUEUES = 3
    EXTERNAL = 3  # CUDA, or the presentation engine
    NOBODY = 4

cdef enum:
    MANY = 32  # cells in a page, and runs under a claim, beyond which planning takes care not to visit each

cdef enum:  # kinds of use
    PLAIN = 0
    OVERWRITE = 1  # writes every byte of its cells, so their old contents don't matter
    RELEASE = 2
    ACQUIRE = 3
    ASSUME = 4  # the user made this access behind the tracker's back: note it, with no barrier
    PASSIVE = 5  # only orders the step that the planner adds for a table

cdef enum:  # kinds of entry
    RECORDED = 0
    RESTORE = 1  # makes a table's members ready for its next use
    WAKE = 2  # gives a member the reads of its table
    WAKE_WRITTEN = 3  # gives a member the whole state of its table

cdef enum:  # states of a member
    AWAKE = 0  # its own cells tell its state, and the table's next use must restore it
    RESTING = 1  # its table's cell stands for it
    LENT = 2  # it rests, but others read it too, so the table's next write must restore it

cdef enum:  # keys of uses. That of a read is its layout, and those of groups of writes count down from FIRST_GROUP.
    EXCLUSIVE = -2
    STORAGE_WRITE = -3
    MEMBERSHIP = -4  # of waking and restoring, on the table
    FIRST_GROUP = -5

cdef enum:  # hazards
    READ_AFTER_WRITE, WRITE_AFTER_READ, WRITE_AFTER_WRITE, LAYOUT_CHANGE, OWNER_CHANGE

# The state of a run of bytes or subresources, from `begin` to the next cell. Accesses are sets of pairs.
ctypedef struct Cell:
    uint64_t begin
    uint64_t written  # the last write or layout change
    uint64_t read  # what has read since
    uint64_t visible  # what already sees that write, on the writer's queue
    uint64_t written_at  # timeline values
    uint64_t used_at[3]
    uint64_t wanted  # the uses of the level being tracked, merged; otherwise 0
    int32_t layout, wanted_layout
    uint8_t writer, owner  # queues
    uint8_t defined  # false until first written: then it must be zeroed before anything looks
    uint8_t wanted_kept
    uint32_t padding  # zero, since cells are compared as bytes

ctypedef struct Cells:
    Cell *at
    Py_ssize_t count, capacity

ctypedef struct Pages:
    Cells *at
    Py_ssize_t count, capacity

ctypedef struct Run:
    uint64_t begin, end

ctypedef struct Place:  # of a cell among those of its resource
    Py_ssize_t page, index

ctypedef struct Stretch:  # of cells that follow each other
    Place first
    Py_ssize_t count
    uint64_t end  # of the last

# A resource, as code without the GIL sees it. An image's subresources are numbered by plane, then mip, then layer.
ctypedef struct Ledger:
    PyObject *track
    Cells cells  # the first page
    Cell only  # where that lies until it has needed a second cell
    Pages later_pages
    uint64_t length
    uint64_t handle, offset  # the VkImage, or the VkBuffer and where this buffer starts in it
    uint32_t mips, layers  # 0 for a buffer
    uint32_t plane_aspects[2]
    bint shared, host_visible, closed
    bint ragged  # some mip ends in a row of blocks that is not full
    uint32_t slices  # of a volume that can be viewed as layers, or 0
    Py_ssize_t pins  # how many uses in lists keep it from being destroyed
    uint64_t plan_serial  # `lane` is good during this plan
    Py_ssize_t lane  # the last, if it has several
    bint untracked  # it has been made ready for the user's own submits, which no timeline follows
    bint unsure  # it may be read through a table or a pointer, which the validation layer doesn't see
    Member *memberships  # one for each table that it is in
    Py_ssize_t tables, resting  # how many those are, and how many of them are RESTING
    Py_ssize_t asleep  # how many of them may have a part that is not awake. They tend to come first.
    int32_t table_layout  # that all those tables have, or SAME_LAYOUT if they may differ
    uint64_t reached_in  # the last step that reached it directly, or through one of several tables
    Members *members  # if it is a table

# A resource's place in one table, however many slots hold parts of it.
ctypedef struct Member:
    Ledger *ledger
    Members *table
    Member *previous_membership
    Member *next_membership
    Member *previous  # among the table's members that are in the same state
    Member *next
    uint64_t begin, end  # around all those parts
    uint32_t *counts  # of the slots that hold each subresource, once some slot holds only part of an image
    uint64_t *resting_layers  # with `counts`, a bit for each layer that is not awake, even if the member is
    Py_ssize_t slots
    uint64_t rested_after  # so many of the table's writes
    uint64_t contested_in  # the last step that used its table and reached it some other way, with a conflict
    uint64_t joined_at
    uint8_t state

ctypedef struct Members:
    Ledger *ledger
    Member *lists[3]  # by state
    Member *lasts[3]  # of those
    int32_t layout  # in which images rest
    uint8_t queue  # of its last use, which owns the resting members that aren't shared
    uint64_t writes
    Py_ssize_t count
    Py_ssize_t closed, elsewhere  # how many members are so, or are in another table too
    uint64_t step, access  # the last step that was planned with it, and all that it does there
    uint64_t list_access  # all that the list which is being checked does with it; otherwise 0

# What planning has changed of a member, a table or a word, so that a submit that fails can change it back.
ctypedef struct Change:
    uint64_t *word
    Member *member
    Members *table
    uint64_t count  # `rested_after`, `writes` or the word
    uint8_t state  # or `queue`

ctypedef struct Changes:
    Change *at
    Py_ssize_t count, capacity

ctypedef struct Tables:
    Members **at
    Py_ssize_t count, capacity

ctypedef struct Use:
    Ledger *ledger
    uint64_t begin, end  # an empty range only keeps the resource alive
    uint64_t access
    int32_t layout
    int32_t old_layout  # of an acquire
    uint8_t kind
    uint8_t peer  # the other queue of a release or acquire
    uint32_t group  # a list's writes of one group touch different texels, so they don't conflict; or 0

ctypedef struct Uses:
    Use *at
    Py_ssize_t count, capacity

# A node of an interval tree. Links are indices, and 0 is none.
ctypedef struct Interval:
    uint64_t begin, end, access
    uint64_t reach  # the greatest end in its subtree
    uint32_t children[2]
    uint32_t use

ctypedef struct Intervals:
    Interval *at
    Py_ssize_t count, capacity

# The tree of one resource's uses that have one key.
ctypedef struct Tree:
    Ledger *ledger
    int32_t key
    uint32_t root, next

ctypedef struct Trees:
    Tree *at
    Py_ssize_t count, capacity

# One transfer, one dispatch or one whole pass. Its uses and ops begin where those of the step before it end.
ctypedef struct Step:
    Py_ssize_t uses_end, ops_end
    uint64_t flushes, shows  # of a user's global barrier
    bint fence
    uint32_t weight  # nanoseconds in the driver, beyond the usual

ctypedef struct Steps:
    Step *at
    Py_ssize_t count, capacity

# A step's place in a plan.
ctypedef struct Entry:
    Step *step
    Py_ssize_t ops_begin
    uint32_t source  # which of the submitted lists it is from
    uint32_t level
    uint32_t first_claim, last_claim
    uint8_t kind  # any but RECORDED has no ops, and its first claim is on a table

ctypedef struct Entries:
    Entry *at
    Py_ssize_t count, capacity

# A use's place on the grid.
ctypedef struct Claim:
    Use *use
    uint32_t lane, first, last
    int32_t key  # claims with equal keys don't conflict, unless it is EXCLUSIVE

ctypedef struct Claims:
    Claim *at
    Py_ssize_t count, capacity

# A resource's place on the grid. One with many cells has a lane for each part of it that the plan touches.
ctypedef struct Lane:
    Ledger *ledger
    uint64_t low, high  # what the plan touches
    Stretch stretch  # the ledger's cells that the grid stands in for
    Py_ssize_t cursor
    uint32_t first, last
    bint varied  # its claims differ in their ranges
    uint32_t low_slot, high_slot  # of all its claims, if they don't
    uint32_t widest  # claim, in slots
    Py_ssize_t tree
    Run surveyed  # slots that need no second look
    bint unsettled  # some cell is not defined, or is another queue's
    uint64_t entry_stages  # where the plan first touches a swapchain image

ctypedef struct Lanes:
    Lane *at
    Py_ssize_t count, capacity

ctypedef struct Bound:
    uint64_t at
    uint32_t *slot

ctypedef struct Bounds:
    Bound *at
    Py_ssize_t count, capacity

# The highest level that used a range, its key, and the highest level that used it with any other key.
ctypedef struct Mark:
    uint32_t level, other
    int32_t key

ctypedef struct Node:
    Mark whole, part

ctypedef struct Nodes:
    Node *at
    Py_ssize_t count, capacity

ctypedef struct Masks:  # Vulkan's own bits
    uint64_t src_stages, src_accesses, dst_stages, dst_accesses

ctypedef struct MaskList:
    Masks *at
    Py_ssize_t count, capacity

ctypedef struct Barrier:
    Ledger *ledger
    uint64_t begin, end
    Masks masks
    uint64_t access  # what the queue that acquires will do
    int32_t old_layout, new_layout
    uint32_t level
    uint8_t src_queue, dst_queue, hazard

ctypedef struct Barriers:
    Barrier *at
    Py_ssize_t count, capacity

# One barrier call and the steps after it, as where each ends in the plan's arrays.
ctypedef struct Level:
    Py_ssize_t order_end, memory_end, barriers_end

ctypedef struct Levels:
    Level *at
    Py_ssize_t count, capacity

ctypedef struct Rectangle:
    uint32_t aspects, mip, mips, layer, layers

ctypedef struct Plan:
    # What is asked
    Entries entries
    Claims claims
    uint8_t queue
    uint64_t value  # what the batch will signal
    uint64_t settled  # the queue's writes up to this value can't trouble the validation layer
    bint unseen_reads  # some shader reads in a way that the layer overlooks
    uint64_t allowed  # the pairs that this queue's barriers may name
    uint64_t host_reads  # writes to untracked memory that the host will read
    bint after_idle  # the host has seen the queue finish all earlier batches
    bint reorder, explain
    uint32_t many  # MANY, except in tests
    # Tables
    bint has_tables  # or members of any
    Entries recorded_entries
    Claims recorded_claims
    Uses added_uses
    Step empty_step
    uint64_t step_serial, steps_before  # counted over all plans
    Tables tables  # of the step at hand
    uint64_t table_access  # all that it does with them
    Changes changes
    # The grid
    uint64_t serial
    Lanes lanes
    Bounds bounds
    Words edges, starts, busy_words
    Cells cells
    Nodes nodes
    # The answer
    Words order
    Levels levels
    MaskList memory
    Barriers barriers  # those that change a layout or an owner
    Barriers reasons  # every barrier before merging, with `explain`
    uint64_t waits[3]
