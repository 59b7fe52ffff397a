#include "sinkd/module.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>
#include <uv.h>

static const char *module_path(struct arena *arena, const char *name)
{
    char executable[PATH_MAX];
    size_t size = sizeof(executable);
    if (uv_exepath(executable, &size) == 0) {
        const char *beside = arena_printf(arena, "%s/drivers/%s.so", dirname(executable), name);
        if (access(beside, F_OK) == 0)
            return beside;
    }
    return arena_printf(arena, "%s/%s.so", WEIR_DRIVER_DIR, name);
}

const struct driver *module_load(const char *name, struct error *err)
{
    static VECTOR(struct module {
        const char *name;
        const struct driver *driver;
    }) loaded;

    VECTOR_EACH(module, &loaded)
        if (strcmp(module->name, name) == 0)
            return module->driver;

    SCOPED(arena) arena = {0};
    const char *path = module_path(&arena, name);
    void *handle = dlopen(path, RTLD_NOW);
    const struct driver *driver = handle ? dlsym(handle, arena_printf(&arena, "%s_driver", name)) : NULL;
    if (driver)
        VECTOR_ADD(&loaded, (struct module){name, driver});
    else if (access(path, F_OK) != 0)
        error_set(err, ERR_UNAVAILABLE, "this worker lacks the %s driver; install weir-driver-%s", name,
                  name);
    else
        error_set(err, ERR_UNAVAILABLE, "this worker cannot load the %s driver: %s", name, dlerror());
    return driver;
}
