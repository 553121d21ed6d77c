// The limit for each job: Vulkan by hand, with barriers placed by hand and no checks. Each function is one timed run.
#include <pthread.h>

#include "setup.h"

static void begin_rendering(VkCommandBuffer commands, Image *target, VkAttachmentLoadOp load) {
    vkCmdBeginRendering(commands, INFO(RenderingInfo, RENDERING_INFO,
        .renderArea.extent = {SIDE, SIDE}, .layerCount = 1,
        .colorAttachmentCount = 1, .pColorAttachments = INFO(RenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO,
            .imageView = target->view, .imageLayout = LAYOUT(COLOR_ATTACHMENT),
            .loadOp = load)));
}

static VkCommandBuffer begin_pass(Pipeline *pipeline, Image *target) {
    VkCommandBuffer commands = begin(slots);
    transition(commands, target, 1, 0, 1, UNDEFINED, DRAWN_TO);
    begin_rendering(commands, target, VK_ATTACHMENT_LOAD_OP_CLEAR);
    vkCmdBindPipeline(commands, GRAPHICS, pipeline->handle);
    return commands;
}

static void end_pass(Image *target) {
    vkCmdEndRendering(slots->commands);
    transition(slots->commands, target, 1, 0, 1, DRAWN_TO, COPIED_FROM);
    submit(slots);
}

void draws(Pipeline *pipeline, Image *target, size_t count, const char *items) {
    VkCommandBuffer commands = begin_pass(pipeline, target);
    for (size_t i = 0; i < count; i++) {
        vkCmdPushConstants(commands, pipeline->layout, VK_SHADER_STAGE_VERTEX_BIT, 0, 16, items + 16 * i);
        vkCmdDraw(commands, 3, 1, 0, 0);
    }
    end_pass(target);
}

void uniform_draws(Pipeline *pipeline, Image *target, size_t count, const char *items, Buffer *ring,
                   VkDescriptorSet set) {
    VkCommandBuffer commands = begin_pass(pipeline, target);
    uint32_t step = stride_of((VkMemoryRequirements){16, properties.limits.minUniformBufferOffsetAlignment, 0});
    for (uint32_t i = 0, offset = 0; i < count; i++, offset += step) {
        memcpy(ring->mapped + offset, items + 16 * i, 16);
        vkCmdBindDescriptorSets(commands, GRAPHICS, pipeline->layout, 0, 1, &set, 1, &offset);
        vkCmdDraw(commands, 3, 1, 0, 0);
    }
    end_pass(target);
}

typedef struct { Buffer *mesh; VkDescriptorSet texture; } Pair;

void mesh_draws(Pipeline *pipeline, Image *target, size_t count, const Pair *pairs) {
    VkCommandBuffer commands = begin_pass(pipeline, target);
    for (const Pair *pair = pairs; pair < pairs + count; pair++) {
        vkCmdBindVertexBuffers(commands, 0, 1, &pair->mesh->handle, &(VkDeviceSize){0});
        vkCmdBindDescriptorSets(commands, GRAPHICS, pipeline->layout, 0, 1, &pair->texture, 0, NULL);
        vkCmdDraw(commands, 3, 1, 0, 0);
    }
    end_pass(target);
}

// Each `width` dispatches are independent of one another.
void dispatches(Pipeline *pipeline, size_t count, const VkDescriptorSet *links, size_t width) {
    VkCommandBuffer commands = begin(slots);
    vkCmdBindPipeline(commands, COMPUTE, pipeline->handle);
    for (size_t level = 0; level < count; level += width) {
        barrier(commands, STAGE(COMPUTE_SHADER), ACCESS(SHADER_STORAGE_WRITE), STAGE(COMPUTE_SHADER),
            ACCESS(SHADER_STORAGE_READ) | ACCESS(SHADER_STORAGE_WRITE));
        for (size_t i = level; i < level + width; i++) {
            vkCmdBindDescriptorSets(commands, COMPUTE, pipeline->layout, 0, 1, links + i, 0, NULL);
            vkCmdDispatch(commands, 1, 1, 1);
        }
    }
    submit(slots);
}

void resubmit(void) { enqueue(slots); }

// Dispatches that take turns with two sets.
void steps(Pipeline *pipeline, size_t count, const VkDescriptorSet *sets, const float *keeps) {
    VkCommandBuffer commands = begin(slots);
    vkCmdBindPipeline(commands, COMPUTE, pipeline->handle);
    for (size_t i = 0; i < count; i++) {
        barrier(commands, STORED.stage, STORED.access, STORED.stage, STORED.access);
        vkCmdBindDescriptorSets(commands, COMPUTE, pipeline->layout, 0, 1, sets + i % 2, 0, NULL);
        vkCmdPushConstants(commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 8, (float[]){1, keeps[i]});
        vkCmdDispatch(commands, 1, 1, 1);
    }
    submit(slots);
}

typedef struct { VkDescriptorSet source; Image *target; } Pass;

void passes(Pipeline *pipeline, size_t count, const Pass *passes) {
    VkCommandBuffer commands = begin(slots);
    vkCmdBindPipeline(commands, GRAPHICS, pipeline->handle);
    for (const Pass *pass = passes; pass < passes + count; pass++) {
        transition(commands, pass->target, 1, 0, 1, SAMPLED, DRAWN_TO);
        begin_rendering(commands, pass->target, VK_ATTACHMENT_LOAD_OP_LOAD);
        vkCmdBindDescriptorSets(commands, GRAPHICS, pipeline->layout, 0, 1, &pass->source, 0, NULL);
        vkCmdDraw(commands, 3, 1, 0, 0);
        vkCmdEndRendering(commands);
        transition(commands, pass->target, 1, 0, 1, DRAWN_TO, SAMPLED);
    }
    submit(slots);
}

typedef struct { size_t x, y; } Place;

void blits(Image *atlas, size_t count, size_t side, Image **sources, const Place *places) {
    VkCommandBuffer commands = begin(slots);
    for (size_t i = 0; i < count; i++) {
        int x = places[i].x, y = places[i].y;
        VkImageBlit blit = {MIP(0), {{0}, {side / 2, side / 2, 1}}, MIP(0), {{x, y}, {x + side, y + side, 1}}};
        vkCmdBlitImage(commands, sources[i]->handle, LAYOUT(TRANSFER_SRC), atlas->handle, LAYOUT(TRANSFER_DST), 1,
            &blit, VK_FILTER_LINEAR);
    }
    submit(slots);
}

// `moves` has two places for each copy.
void image_copies(Image *atlas, size_t count, size_t side, Image *source, const Place *moves) {
    VkCommandBuffer commands = begin(slots);
    for (const Place *at = moves; at < moves + 2 * count; at += 2)
        vkCmdCopyImage(commands, source->handle, LAYOUT(TRANSFER_SRC), atlas->handle, LAYOUT(TRANSFER_DST), 1,
            &(VkImageCopy){MIP(0), {at[0].x, at[0].y}, MIP(0), {at[1].x, at[1].y}, {side, side, 1}});
    submit(slots);
}

void tile_writes(Image *atlas, size_t count, size_t side, const char *tiles, const Place *places, Buffer *staging) {
    VkCommandBuffer commands = begin(slots);
    for (size_t i = 0, size = side * side * 4; i < count; i++) {
        memcpy(staging->mapped + i * size, tiles + i * size, size);
        vkCmdCopyBufferToImage(commands, staging->handle, atlas->handle, LAYOUT(TRANSFER_DST), 1,
            &(VkBufferImageCopy){i * size, 0, 0, MIP(0), {places[i].x, places[i].y}, {side, side, 1}});
    }
    submit(slots);
}

// The images lie side by side in the memory of `block`. They can't be dropped while in use, so that isn't timed.
Image *small_images(size_t count, const char *tiles, size_t side, Buffer *staging, Buffer *block) {
    Image *images = calloc(count, sizeof *images);
    size_t size = side * side * 4;
    for (size_t i = 0; i < count; i++) {
        images[i].handle = unbound_image((VkFormat)FORMAT, side, 1, VK_IMAGE_USAGE_SAMPLED_BIT);
        VkMemoryRequirements needs;
        vkGetImageMemoryRequirements(device, images[i].handle, &needs);
        require(stride_of(needs) * count <= block->size, "fitting the images in their block");
        OK(vkBindImageMemory(device, images[i].handle, block->memory, i * stride_of(needs)));
        memcpy(staging->mapped + i * size, tiles + i * size, size);
    }
    VkCommandBuffer commands = begin(slots);
    transition(commands, images, count, 0, 1, UNDEFINED, COPIED_TO);
    for (size_t i = 0; i < count; i++) copy_to_image(commands, staging, i * size, images + i, side);
    submit(slots);
    return images;
}

enum { WAIT_FOR_FENCE, POLL_FENCE, POLL_TIMELINE };

// Submits what the host is to read, and waits for it in one of those ways.
static void submit_for_host(VkFlags64 stage, size_t way) {
    barrier(slots->commands, stage, ACCESS(MEMORY_WRITE), STAGE(HOST), ACCESS(HOST_READ));
    if (way == POLL_TIMELINE) submit_and_poll_timeline(slots);
    else submit(slots);
    if (way == WAIT_FOR_FENCE) finish(slots);
    while (way == POLL_FENCE && vkGetFenceStatus(device, slots->fence) == VK_NOT_READY) continue;
}

void texel_reads(Image *image, size_t count, const Place *places, Buffer *staging, char *texels, size_t way) {
    for (size_t i = 0; i < count; i++) {
        vkCmdCopyImageToBuffer(begin(slots), image->handle, LAYOUT(TRANSFER_SRC), staging->handle, 1,
            &(VkBufferImageCopy){0, 0, 0, MIP(0), {places[i].x, places[i].y}, {1, 1, 1}});
        submit_for_host(STAGE(TRANSFER), way);
        memcpy(texels + 4 * i, staging->mapped, 4);
    }
}

void copies(Buffer *source, Buffer *target, size_t count, const VkBufferCopy *regions, size_t per_call) {
    VkCommandBuffer commands = begin(slots);
    for (size_t i = 0; i < count; i += per_call)
        vkCmdCopyBuffer(commands, source->handle, target->handle, per_call, regions + i);
    submit(slots);
}

typedef struct { char *to; const char *from; size_t size; pthread_t thread; } Part;

static void *copy_part(void *argument) {
    Part *part = argument;
    return memcpy(part->to, part->from, part->size);
}

void threaded_memcpy(char *to, const char *from, size_t size, size_t threads) {
    Part parts[threads];
    for (size_t i = 0; i < threads; i++) {
        size_t start = size * i / threads, end = size * (i + 1) / threads;
        parts[i] = (Part){.to = to + start, .from = from + start, .size = end - start};
        if (i) require(!pthread_create(&parts[i].thread, NULL, copy_part, parts + i), "starting a thread");
    }
    copy_part(parts);
    for (size_t i = 1; i < threads; i++) pthread_join(parts[i].thread, NULL);
}

// Textures go `batch` at a time through a slot of `staging`, so the host copies while the GPU works.
Image *textures(size_t count, const char *pictures, size_t side, size_t mips, Buffer *staging, size_t threads) {
    enum { PER_BLOCK = 40 };
    size_t size = side * side * 4, batch = staging->size / size / SLOTS;
    Image *images = calloc(count, sizeof *images);
    for (size_t first = 0; first < count; first += batch) {
        size_t turn = first / batch % SLOTS, offset = turn * batch * size;
        size_t n = count - first < batch ? count - first : batch;
        for (size_t i = first; i < first + n; i++) {
            images[i].handle = unbound_image((VkFormat)FORMAT, side, mips, VK_IMAGE_USAGE_SAMPLED_BIT);
            VkMemoryRequirements needs;
            vkGetImageMemoryRequirements(device, images[i].handle, &needs);
            size_t stride = stride_of(needs), place = i % PER_BLOCK;
            needs.size = stride * PER_BLOCK;
            if (!place) images[i].memory = allocate(needs, 0);
            OK(vkBindImageMemory(device, images[i].handle, images[i - place].memory, place * stride));
        }
        finish(slots + turn);
        threaded_memcpy(staging->mapped + offset, pictures + first * size, n * size, threads);

        VkCommandBuffer commands = begin(slots + turn);
        Image *group = images + first;
        transition(commands, group, n, 0, mips, UNDEFINED, COPIED_TO);
        for (size_t i = 0; i < n; i++) copy_to_image(commands, staging, offset + i * size, group + i, side);
        for (int mip = 0, s = side; s; mip++, s /= 2) {
            transition(commands, group, n, mip, 1, COPIED_TO, COPIED_FROM);
            VkImageBlit halve = {MIP(mip), {{0}, {s, s, 1}}, MIP(mip + 1), {{0}, {s / 2, s / 2, 1}}};
            for (size_t i = 0; i < n && s > 1; i++)
                vkCmdBlitImage(commands, group[i].handle, LAYOUT(TRANSFER_SRC), group[i].handle, LAYOUT(TRANSFER_DST),
                    1, &halve, VK_FILTER_LINEAR);
        }
        submit(slots + turn);
    }
    return images;
}

void drop_textures(Image *images, size_t count) {
    for (size_t i = 0; i < count; i++) vkDestroyImage(device, images[i].handle, NULL);
    for (size_t i = 0; i < count; i++) vkFreeMemory(device, images[i].memory, NULL);
    free(images);
}

// Binds `count` new buffers side by side in the memory of `block`. For the check, `data` is copied into the first.
void buffers(size_t count, size_t size, Buffer *block, Buffer *data) {
    VkBuffer made[count];
    for (size_t i = 0; i < count; i++) {
        made[i] = unbound_buffer(size);
        VkMemoryRequirements needs;
        vkGetBufferMemoryRequirements(device, made[i], &needs);
        OK(vkBindBufferMemory(device, made[i], block->memory, i * stride_of(needs)));
    }
    if (data) copy_buffer(data, &(Buffer){.handle = made[0]}, size);
    for (size_t i = 0; i < count; i++) vkDestroyBuffer(device, made[i], NULL);
}

// The shader reads and writes host memory.
void trips(Pipeline *pipeline, VkDescriptorSet set, Buffer *source, Buffer *target, size_t count, const char *inputs,
           char *outputs, size_t way) {
    for (size_t i = 0, size = source->size; i < count; i++) {
        memcpy(source->mapped, inputs + i * size, size);
        VkCommandBuffer commands = begin(slots);
        vkCmdBindPipeline(commands, COMPUTE, pipeline->handle);
        vkCmdBindDescriptorSets(commands, COMPUTE, pipeline->layout, 0, 1, &set, 0, NULL);
        vkCmdDispatch(commands, size / 256, 1, 1);
        submit_for_host(STAGE(COMPUTE_SHADER), way);
        memcpy(outputs + i * size, target->mapped, size);
    }
}
