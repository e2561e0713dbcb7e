/* A realistic program: threads that draw pictures, and encode and decode them
 * as PNG and JPEG with the stb libraries. Arguments: threads, pictures for each. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_NO_SIMD
#include <pthread.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

enum { SIDE = 192, CHANNELS = 3, MOST_THREADS = 64 };

struct file {
    unsigned char bytes[4 * SIDE * SIDE * CHANNELS];
    int size;
};

static void append(void *context, void *bytes, int size)
{
    struct file *file = context;

    memcpy(file->bytes + file->size, bytes, size);
    file->size += size;
}

static int decodes(struct file *file)
{
    int width, height, channels;
    unsigned char *pixels = stbi_load_from_memory(file->bytes, file->size, &width, &height, &channels, CHANNELS);

    file->size = 0;
    stbi_image_free(pixels);
    return pixels && width == SIDE;
}

static void *convert(void *pictures)
{
    unsigned char pixels[SIDE * SIDE * CHANNELS];
    struct file file = {.size = 0};

    for (long n = 0; n < (long)pictures; n++) {
        for (unsigned i = 0; i < sizeof pixels; i++)
            pixels[i] = i / CHANNELS % SIDE * (i / (CHANNELS * SIDE) + n) / 64 + (i * 2654435761u >> 30);
        if (!stbi_write_png_to_func(append, &file, SIDE, SIDE, CHANNELS, pixels, 0) || !decodes(&file) ||
            !stbi_write_jpg_to_func(append, &file, SIDE, SIDE, CHANNELS, pixels, 90) || !decodes(&file))
            abort();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;

    for (long i = 0; i < count && i < MOST_THREADS; i++)
        pthread_create(&threads[i], NULL, convert, (void *)strtol(argv[2], NULL, 10));
    for (long i = 0; i < count && i < MOST_THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
