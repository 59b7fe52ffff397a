#include "ruled/formats/lua/library.h"

#include <lauxlib.h>
#include <lualib.h>

#include "common/base.h"

/* Keeps only the globals that it lists, and replaces what would differ from one process to the next: the
 * order of a table's keys, the pivots of sort, and addresses. */
static const char prelude[] =
    "local next, type, error, select, tostring, format = next, type, error, select, tostring, string.format\n"
    "local kept = {}\n"
    "for name in ('assert error ipairs math null pcall select string table tonumber type utf8 xpcall')\n"
    "    :gmatch('%a%w+') do kept[name] = true end\n"
    "local globals = _G\n"
    "for name in next, globals do if not kept[name] then globals[name] = nil end end\n"
    "math.random, math.randomseed, string.dump = nil\n"

    "local function sort(items, before, spare, first, last)\n"
    "  if first >= last then return end\n"
    "  local middle = (first + last) // 2\n"
    "  sort(items, before, spare, first, middle)\n"
    "  sort(items, before, spare, middle + 1, last)\n"
    "  table.move(items, first, middle, first, spare)\n"
    "  local left, right = first, middle + 1\n"
    "  while left <= middle do\n"
    "    local to = left + right - middle - 1\n"
    "    if right <= last and before(items[right], spare[left]) then items[to], right = items[right], right "
    "+ 1\n"
    "    else items[to], left = spare[left], left + 1 end\n"
    "  end\n"
    "end\n"
    "function table.sort(items, before)\n"
    "  sort(items, before or function(a, b) return a < b end, {}, 1, #items)\n"
    "end\n"

    "local function key_before(a, b)\n"
    "  if type(a) ~= type(b) then return type(a) < type(b) end\n"
    "  if type(a) == 'boolean' then return b and not a end\n"
    "  return a < b\n"
    "end\n"
    "function globals.pairs(map)\n"
    "  local keys, at = {}, 0\n"
    "  for key in next, map do keys[#keys + 1] = key end\n"
    "  sort(keys, key_before, {}, 1, #keys)\n"
    "  return function()\n"
    "    repeat at = at + 1 until at > #keys or map[keys[at]] ~= nil\n"
    "    return keys[at], map[keys[at]]\n"
    "  end\n"
    "end\n"
    "function globals.next(map, after)\n"
    "  local least\n"
    "  for key in next, map do\n"
    "    if (after == nil or key_before(after, key)) and (least == nil or key_before(key, least)) then\n"
    "      least = key\n"
    "    end\n"
    "  end\n"
    "  return least, map[least]\n"
    "end\n"

    "local function plain(value)\n"
    "  if type(value) == 'table' or type(value) == 'function' then return type(value) end\n"
    "  return value\n"
    "end\n"
    "function globals.tostring(value) return tostring(plain(value)) end\n"
    "function string.format(pattern, ...)\n"
    "  for letter in pattern:gmatch('%%[^%a%%]*(.)') do\n"
    "    if letter == 'p' then error('format has no %p here', 2) end\n"
    "  end\n"
    "  local values, count = {...}, select('#', ...)\n"
    "  for i = 1, count do values[i] = plain(values[i]) end\n"
    "  return format(pattern, table.unpack(values, 1, count))\n"
    "end\n";

void library_open(lua_State *lua)
{
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base},       {LUA_MATHLIBNAME, luaopen_math}, {LUA_STRLIBNAME, luaopen_string},
        {LUA_TABLIBNAME, luaopen_table}, {LUA_UTF8LIBNAME, luaopen_utf8},
    };
    for (size_t i = 0; i < ARRAY_LEN(libraries); i++)
        luaL_requiref(lua, libraries[i].name, libraries[i].func, true);
    lua_pushlightuserdata(lua, NULL);
    lua_setglobal(lua, "null");
    if (luaL_loadbuffer(lua, prelude, sizeof(prelude) - 1, "=library") != LUA_OK)
        lua_error(lua);
    lua_call(lua, 0, 0);
}
