// The baseline's device and objects. Of this, only open_device is timed.
// Python calls the functions that aren't static, so every argument is a pointer or a size_t.
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define INSTANCE_CALLS(X)                                                                                             \
    X(EnumeratePhysicalDevices) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceMemoryProperties)                   \
    X(GetPhysicalDeviceQueueFamilyProperties) X(CreateDevice) X(GetDeviceProcAddr)
#define DEVICE_CALLS(X)                                                                                               \
    X(GetDeviceQueue) X(QueueSubmit) X(CreateFence) X(WaitForFences) X(ResetFences) X(GetFenceStatus)                 \
    X(CreateCommandPool) X(ResetCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer)      \
    X(AllocateMemory) X(FreeMemory) X(MapMemory) X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements)      \
    X(BindBufferMemory) X(CreateImage) X(DestroyImage) X(GetImageMemoryRequirements) X(BindImageMemory)               \
    X(CreateImageView) X(CreateSampler) X(CreateShaderModule) X(CreateDescriptorSetLayout) X(CreatePipelineLayout)    \
    X(CreateDescriptorPool) X(AllocateDescriptorSets) X(UpdateDescriptorSets) X(CreateComputePipelines)               \
    X(CreateGraphicsPipelines) X(CmdPipelineBarrier2) X(CmdBeginRendering) X(CmdEndRendering) X(CmdBindPipeline)      \
    X(CmdBindDescriptorSets) X(CmdBindVertexBuffers) X(CmdPushConstants) X(CmdDraw) X(CmdDispatch) X(CmdCopyBuffer)   \
    X(CmdCopyBufferToImage) X(CmdCopyImageToBuffer) X(CmdBlitImage) X(CmdCopyImage) X(QueueSubmit2)                   \
    X(CreateSemaphore) X(GetSemaphoreCounterValue)
#define DECLARE(name) static PFN_vk##name vk##name;
INSTANCE_CALLS(DECLARE)
DEVICE_CALLS(DECLARE)

#define INFO(type, name, ...) (&(Vk##type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__})
#define STAGE(name) VK_PIPELINE_STAGE_2_##name##_BIT
#define ACCESS(name) VK_ACCESS_2_##name##_BIT
#define MEMORY(name) VK_MEMORY_PROPERTY_##name##_BIT
#define LAYOUT(name) VK_IMAGE_LAYOUT_##name##_OPTIMAL
#define MIP(mip) {VK_IMAGE_ASPECT_COLOR_BIT, mip, 0, 1}
#define COMPUTE VK_PIPELINE_BIND_POINT_COMPUTE
#define GRAPHICS VK_PIPELINE_BIND_POINT_GRAPHICS
#define OK(call) require((call) >= VK_SUCCESS, #call)

enum { SIDE = 128, SLOTS = 4, FORMAT = VK_FORMAT_R8G8B8A8_UNORM };

typedef struct { VkBuffer handle; VkDeviceMemory memory; size_t size; char *mapped; } Buffer;
typedef struct { VkImage handle; VkDeviceMemory memory; VkImageView view; } Image;
typedef struct {
    VkPipeline handle;
    VkPipelineLayout layout;
    VkDescriptorSetLayout set;
    VkDescriptorType type;
} Pipeline;
typedef struct { VkCommandPool pool; VkCommandBuffer commands; VkFence fence; } Slot;

static VkDevice device;
static VkQueue queue;
static VkPhysicalDeviceProperties properties;
static VkPhysicalDeviceMemoryProperties memories;
static Slot slots[SLOTS];
static VkSemaphore timeline;

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

// The first discrete GPU, else the first integrated one, else the first device: as Pumice chooses.
static VkPhysicalDevice choose(VkInstance instance) {
    VkPhysicalDevice found[16], best = NULL;
    uint32_t count = 16;
    int best_rank = -1;
    OK(vkEnumeratePhysicalDevices(instance, &count, found));
    for (uint32_t i = 0; i < count; i++) {
        vkGetPhysicalDeviceProperties(found[i], &properties);
        int rank = properties.deviceType <= VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? properties.deviceType : 0;
        if (properties.apiVersion >= VK_API_VERSION_1_3 && rank > best_rank) best = found[i], best_rank = rank;
    }
    require(best != NULL, "finding a Vulkan 1.3 device");
    return best;
}

const char *open_device(const char *loader_name) {
    void *loader = dlopen(loader_name, RTLD_NOW);
    require(loader != NULL, "opening the Vulkan loader");
    PFN_vkGetInstanceProcAddr find = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
    VkInstance instance;
    OK(((PFN_vkCreateInstance)find(NULL, "vkCreateInstance"))(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO,
        .pApplicationInfo = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)),
        NULL, &instance));
#define FROM_INSTANCE(name) vk##name = (PFN_vk##name)find(instance, "vk" #name);
    INSTANCE_CALLS(FROM_INSTANCE)

    VkPhysicalDevice adapter = choose(instance);
    vkGetPhysicalDeviceProperties(adapter, &properties);
    vkGetPhysicalDeviceMemoryProperties(adapter, &memories);
    VkQueueFamilyProperties families[16];
    uint32_t count = 16, family = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(adapter, &count, families);
    while (family < count && !(families[family].queueFlags & VK_QUEUE_GRAPHICS_BIT)) family++;
    require(family < count, "finding a graphics queue");
    OK(vkCreateDevice(adapter, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO,
        .pNext = INFO(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
            .pNext = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                .timelineSemaphore = VK_TRUE),
            .synchronization2 = VK_TRUE, .dynamicRendering = VK_TRUE),
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
            .queueFamilyIndex = family, .queueCount = 1, .pQueuePriorities = &(float){1})), NULL, &device));
#define FROM_DEVICE(name) vk##name = (PFN_vk##name)vkGetDeviceProcAddr(device, "vk" #name);
    DEVICE_CALLS(FROM_DEVICE)

    vkGetDeviceQueue(device, family, 0, &queue);
    for (Slot *slot = slots; slot < slots + SLOTS; slot++) {
        OK(vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO,
            .queueFamilyIndex = family), NULL, &slot->pool));
        OK(vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO,
            .commandPool = slot->pool, .commandBufferCount = 1), &slot->commands));
        OK(vkCreateFence(device, INFO(FenceCreateInfo, FENCE_CREATE_INFO,
            .flags = VK_FENCE_CREATE_SIGNALED_BIT), NULL, &slot->fence));
    }
    OK(vkCreateSemaphore(device, INFO(SemaphoreCreateInfo, SEMAPHORE_CREATE_INFO,
        .pNext = INFO(SemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO,
            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE)), NULL, &timeline));
    return properties.deviceName;
}

// Commands

static void finish(Slot *slot) { OK(vkWaitForFences(device, 1, &slot->fence, VK_TRUE, UINT64_MAX)); }

void wait_idle(void) {
    for (Slot *slot = slots; slot < slots + SLOTS; slot++) finish(slot);
}

// While this is set, commands are recorded for `resubmit` and don't run.
static size_t keeping;
void keep(size_t on) { keeping = on; }

// The slot's last submission must have finished.
static VkCommandBuffer begin(Slot *slot) {
    OK(vkResetCommandPool(device, slot->pool, 0));
    OK(vkBeginCommandBuffer(slot->commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO,
        .flags = keeping ? 0 : VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)));
    return slot->commands;
}

static void enqueue(Slot *slot) {
    OK(vkResetFences(device, 1, &slot->fence));
    OK(vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO,
        .commandBufferCount = 1, .pCommandBuffers = &slot->commands), slot->fence));
}

static void submit(Slot *slot) {
    OK(vkEndCommandBuffer(slot->commands));
    if (!keeping) enqueue(slot);
}

static void submit_and_poll_timeline(Slot *slot) {
    static uint64_t submitted;
    OK(vkEndCommandBuffer(slot->commands));
    OK(vkQueueSubmit2(queue, 1, INFO(SubmitInfo2, SUBMIT_INFO_2, .commandBufferInfoCount = 1,
        .pCommandBufferInfos = INFO(CommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO,
            .commandBuffer = slot->commands),
        .signalSemaphoreInfoCount = 1, .pSignalSemaphoreInfos = INFO(SemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO,
            .semaphore = timeline, .value = ++submitted, .stageMask = STAGE(ALL_COMMANDS))), NULL));
    for (uint64_t reached = 0; reached < submitted;) OK(vkGetSemaphoreCounterValue(device, timeline, &reached));
}

static void barrier(VkCommandBuffer commands, VkFlags64 from, VkFlags64 written, VkFlags64 to, VkFlags64 used) {
    vkCmdPipelineBarrier2(commands, INFO(DependencyInfo, DEPENDENCY_INFO, .memoryBarrierCount = 1,
        .pMemoryBarriers = INFO(MemoryBarrier2, MEMORY_BARRIER_2,
            .srcStageMask = from, .srcAccessMask = written, .dstStageMask = to, .dstAccessMask = used)));
}

typedef struct { VkImageLayout layout; VkFlags64 stage, access; } State;
#define UNDEFINED (State){VK_IMAGE_LAYOUT_UNDEFINED, 0, 0}
#define COPIED_TO (State){LAYOUT(TRANSFER_DST), STAGE(TRANSFER), ACCESS(TRANSFER_WRITE)}
#define COPIED_FROM (State){LAYOUT(TRANSFER_SRC), STAGE(TRANSFER), ACCESS(TRANSFER_READ)}
#define DRAWN_TO (State){LAYOUT(COLOR_ATTACHMENT), STAGE(COLOR_ATTACHMENT_OUTPUT), \
    ACCESS(COLOR_ATTACHMENT_READ) | ACCESS(COLOR_ATTACHMENT_WRITE)}
#define SAMPLED (State){LAYOUT(SHADER_READ_ONLY), STAGE(FRAGMENT_SHADER), ACCESS(SHADER_SAMPLED_READ)}
#define STORED (State){VK_IMAGE_LAYOUT_GENERAL, STAGE(COMPUTE_SHADER), ACCESS(MEMORY_READ) | ACCESS(MEMORY_WRITE)}

static void transition(VkCommandBuffer commands, Image *images, size_t count, uint32_t mip, uint32_t mips, State from,
                       State to) {
    VkImageMemoryBarrier2 barriers[count];
    for (size_t i = 0; i < count; i++)
        barriers[i] = *INFO(ImageMemoryBarrier2, IMAGE_MEMORY_BARRIER_2, .image = images[i].handle,
            .srcStageMask = from.stage, .srcAccessMask = from.access, .oldLayout = from.layout,
            .dstStageMask = to.stage, .dstAccessMask = to.access, .newLayout = to.layout,
            .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, mip, mips, 0, 1});
    vkCmdPipelineBarrier2(commands, INFO(DependencyInfo, DEPENDENCY_INFO,
        .imageMemoryBarrierCount = count, .pImageMemoryBarriers = barriers));
}

// Set-up and checks are single commands, with everything before and after held apart from them.
static VkCommandBuffer begin_alone(void) {
    wait_idle();
    VkCommandBuffer commands = begin(slots);
    barrier(commands, STAGE(ALL_COMMANDS), ACCESS(MEMORY_WRITE), STAGE(TRANSFER),
        ACCESS(MEMORY_READ) | ACCESS(MEMORY_WRITE));
    return commands;
}

static void end_alone(void) {
    barrier(slots->commands, STAGE(TRANSFER), ACCESS(MEMORY_WRITE), STAGE(ALL_COMMANDS) | STAGE(HOST),
        ACCESS(MEMORY_READ) | ACCESS(MEMORY_WRITE));
    submit(slots);
    finish(slots);
}

// Buffers and images

static int find_memory(uint32_t allowed, VkMemoryPropertyFlags wanted) {
    for (uint32_t type = 0; type < memories.memoryTypeCount; type++)
        if (allowed >> type & 1 && (memories.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    return -1;
}

static VkDeviceMemory allocate(VkMemoryRequirements needs, int on_host) {
    VkFlags wanted = on_host ? MEMORY(HOST_VISIBLE) | MEMORY(HOST_COHERENT) : MEMORY(DEVICE_LOCAL);
    int type = find_memory(needs.memoryTypeBits, on_host ? wanted | MEMORY(HOST_CACHED) : wanted);
    if (type < 0) type = find_memory(needs.memoryTypeBits, wanted);
    require(type >= 0, "finding a memory type");
    VkDeviceMemory memory;
    OK(vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO,
        .allocationSize = needs.size, .memoryTypeIndex = type), NULL, &memory));
    return memory;
}

static size_t stride_of(VkMemoryRequirements needs) { return (needs.size + needs.alignment - 1) & -needs.alignment; }

static VkBuffer unbound_buffer(size_t size) {
    VkBuffer buffer;
    OK(vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = size,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT
            | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT), NULL, &buffer));
    return buffer;
}

Buffer *make_buffer(size_t size, size_t on_host) {
    Buffer *buffer = malloc(sizeof *buffer);
    *buffer = (Buffer){.handle = unbound_buffer(size), .size = size};
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer->handle, &needs);
    buffer->memory = allocate(needs, on_host);
    OK(vkBindBufferMemory(device, buffer->handle, buffer->memory, 0));
    if (on_host) OK(vkMapMemory(device, buffer->memory, 0, size, 0, (void **)&buffer->mapped));
    return buffer;
}

void drop_buffer(Buffer *buffer) {
    vkDestroyBuffer(device, buffer->handle, NULL);
    vkFreeMemory(device, buffer->memory, NULL);
    free(buffer);
}

void *mapped(Buffer *buffer) { return buffer->mapped; }

void copy_buffer(Buffer *source, Buffer *target, size_t size) {
    vkCmdCopyBuffer(begin_alone(), source->handle, target->handle, 1, &(VkBufferCopy){.size = size});
    end_alone();
}

static VkImage unbound_image(VkFormat format, uint32_t side, uint32_t mips, VkImageUsageFlags usage) {
    VkImage image;
    OK(vkCreateImage(device, INFO(ImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,
        .format = format, .extent = {side, side, 1}, .mipLevels = mips, .arrayLayers = 1, .samples = 1,
        .usage = usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT), NULL, &image));
    return image;
}

static void copy_to_image(VkCommandBuffer commands, Buffer *source, size_t offset, Image *image, uint32_t side) {
    vkCmdCopyBufferToImage(commands, source->handle, image->handle, LAYOUT(TRANSFER_DST), 1,
        &(VkBufferImageCopy){.bufferOffset = offset, .imageSubresource = MIP(0), .imageExtent = {side, side, 1}});
}

// The states that Python names, by number.
static State state_of(size_t number) { return (State[]){COPIED_FROM, COPIED_TO, SAMPLED, STORED}[number]; }

// An image of `texels`, left in a state. One for storage has a float for each texel.
Image *make_image(size_t side, Buffer *texels, size_t state) {
    int storage = state_of(state).layout == VK_IMAGE_LAYOUT_GENERAL;
    VkFormat format = storage ? VK_FORMAT_R32_SFLOAT : (VkFormat)FORMAT;
    Image *image = malloc(sizeof *image);
    image->handle = unbound_image(format, side, 1,
        storage ? VK_IMAGE_USAGE_STORAGE_BIT : VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, image->handle, &needs);
    image->memory = allocate(needs, 0);
    OK(vkBindImageMemory(device, image->handle, image->memory, 0));
    OK(vkCreateImageView(device, INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = image->handle,
        .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = format,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}), NULL, &image->view));
    VkCommandBuffer commands = begin_alone();
    transition(commands, image, 1, 0, 1, UNDEFINED, COPIED_TO);
    copy_to_image(commands, texels, 0, image, side);
    transition(commands, image, 1, 0, 1, COPIED_TO, state_of(state));
    end_alone();
    return image;
}

void read_image(Image *images, size_t index, size_t mip, size_t side, size_t state, Buffer *target) {
    VkCommandBuffer commands = begin_alone();
    transition(commands, images + index, 1, mip, 1, state_of(state), COPIED_FROM);
    vkCmdCopyImageToBuffer(commands, images[index].handle, LAYOUT(TRANSFER_SRC), target->handle, 1,
        &(VkBufferImageCopy){.imageSubresource = MIP(mip), .imageExtent = {side, side, 1}});
    end_alone();
}

// Pipelines and their bindings

static VkPipelineShaderStageCreateInfo shader(VkShaderStageFlagBits stage, const uint32_t *code, size_t size) {
    VkShaderModule module;
    OK(vkCreateShaderModule(device, INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO,
        .codeSize = size, .pCode = code), NULL, &module));
    return *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage = stage, .module = module, .pName = "main");
}

static Pipeline *lay_out(VkDescriptorType type, uint32_t bindings, VkShaderStageFlags stage) {
    Pipeline *pipeline = malloc(sizeof *pipeline);
    pipeline->type = type;
    OK(vkCreateDescriptorSetLayout(device, INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = bindings,
        .pBindings = (VkDescriptorSetLayoutBinding[]){{0, type, 1, stage, NULL}, {1, type, 1, stage, NULL}}),
        NULL, &pipeline->set));
    OK(vkCreatePipelineLayout(device, INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1, .pSetLayouts = &pipeline->set,
        .pushConstantRangeCount = 1, .pPushConstantRanges = &(VkPushConstantRange){stage, 0, 16}),
        NULL, &pipeline->layout));
    return pipeline;
}

// It binds two buffers, or two `images`.
Pipeline *make_compute(const uint32_t *code, size_t size, size_t images) {
    VkDescriptorType type = images ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    Pipeline *pipeline = lay_out(type, 2, VK_SHADER_STAGE_COMPUTE_BIT);
    OK(vkCreateComputePipelines(device, NULL, 1, INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
        .layout = pipeline->layout, .stage = shader(VK_SHADER_STAGE_COMPUTE_BIT, code, size)),
        NULL, &pipeline->handle));
    return pipeline;
}

// With `uniforms` it has a dynamic uniform block; with `textured` a texture; with `meshes` vertices and blending.
Pipeline *make_graphics(const uint32_t *vertex, size_t vertex_size, const uint32_t *fragment, size_t fragment_size,
                        size_t uniforms, size_t textured, size_t meshes) {
    Pipeline *pipeline = textured
        ? lay_out(VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1, VK_SHADER_STAGE_FRAGMENT_BIT)
        : lay_out(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, uniforms, VK_SHADER_STAGE_VERTEX_BIT);
    VkPipelineShaderStageCreateInfo stages[] = {
        shader(VK_SHADER_STAGE_VERTEX_BIT, vertex, vertex_size),
        shader(VK_SHADER_STAGE_FRAGMENT_BIT, fragment, fragment_size)};
    OK(vkCreateGraphicsPipelines(device, NULL, 1, INFO(GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO,
        .layout = pipeline->layout, .stageCount = 2, .pStages = stages,
        .pNext = INFO(PipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO,
            .colorAttachmentCount = 1, .pColorAttachmentFormats = &(VkFormat){(VkFormat)FORMAT}),
        .pVertexInputState = INFO(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO,
            .vertexBindingDescriptionCount = meshes, .vertexAttributeDescriptionCount = meshes,
            .pVertexBindingDescriptions = &(VkVertexInputBindingDescription){.stride = 8},
            .pVertexAttributeDescriptions = &(VkVertexInputAttributeDescription){.format = VK_FORMAT_R32G32_SFLOAT}),
        .pInputAssemblyState = INFO(PipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
            .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        .pViewportState = INFO(PipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO,
            .viewportCount = 1, .pViewports = &(VkViewport){0, 0, SIDE, SIDE, 0, 1},
            .scissorCount = 1, .pScissors = &(VkRect2D){.extent = {SIDE, SIDE}}),
        .pRasterizationState = INFO(PipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
            .lineWidth = 1),
        .pMultisampleState = INFO(PipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
            .rasterizationSamples = 1),
        .pColorBlendState = INFO(PipelineColorBlendStateCreateInfo, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
            .attachmentCount = 1, .pAttachments = &(VkPipelineColorBlendAttachmentState){
                .blendEnable = meshes, .srcColorBlendFactor = VK_BLEND_FACTOR_ONE,
                .dstColorBlendFactor = VK_BLEND_FACTOR_ONE, .colorWriteMask = 0xF})), NULL, &pipeline->handle));
    return pipeline;
}

static VkDescriptorSet make_set(Pipeline *pipeline, uint32_t count, VkDescriptorBufferInfo *buffers,
                                VkDescriptorImageInfo *image) {
    enum { SETS = 4096 };
    static VkDescriptorPool pool;
    if (!pool)
        OK(vkCreateDescriptorPool(device, INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
            .maxSets = SETS, .poolSizeCount = 4, .pPoolSizes = (VkDescriptorPoolSize[]){
                {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, SETS}, {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, SETS},
                {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 4}, {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1}}), NULL, &pool));
    VkDescriptorSet set;
    OK(vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &pipeline->set), &set));
    vkUpdateDescriptorSets(device, 1, INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set,
        .descriptorCount = count, .descriptorType = pipeline->type, .pBufferInfo = buffers, .pImageInfo = image),
        0, NULL);
    return set;
}

VkDescriptorSet bind_storage(Pipeline *pipeline, Buffer *source, Buffer *target) {
    VkDescriptorBufferInfo buffers[] = {{source->handle, 0, source->size}, {target->handle, 0, target->size}};
    return make_set(pipeline, 2, buffers, NULL);
}

VkDescriptorSet bind_images(Pipeline *pipeline, Image *source, Image *target) {
    VkDescriptorImageInfo images[] = {{0, source->view, STORED.layout}, {0, target->view, STORED.layout}};
    return make_set(pipeline, 2, NULL, images);
}

VkDescriptorSet bind_uniforms(Pipeline *pipeline, Buffer *ring) {
    return make_set(pipeline, 1, &(VkDescriptorBufferInfo){ring->handle, 0, 16}, NULL);
}

VkDescriptorSet bind_texture(Pipeline *pipeline, Image *image) {
    static VkSampler sampler;
    if (!sampler) OK(vkCreateSampler(device, INFO(SamplerCreateInfo, SAMPLER_CREATE_INFO), NULL, &sampler));
    return make_set(pipeline, 1, NULL, &(VkDescriptorImageInfo){sampler, image->view, LAYOUT(SHADER_READ_ONLY)});
}
