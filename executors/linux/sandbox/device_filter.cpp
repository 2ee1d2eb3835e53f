#include "executors/linux/sandbox/device_filter.hpp"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>

#include "base/error.hpp"
#include "base/text/text.hpp"
#include "executors/linux/sandbox/own_cgroups.hpp"

namespace harrier::executors {
namespace {

/// The kernel wants every byte that the command does not use to be zero.
bpf_attr blank_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

int call_bpf(bpf_cmd command, bpf_attr& attributes) {
  return static_cast<int>(::syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

bpf_insn load_field(std::uint8_t target, std::int16_t offset) {
  return {.code = BPF_LDX | BPF_MEM | BPF_W, .dst_reg = target, .src_reg = BPF_REG_1, .off = offset};
}

bpf_insn skip_unless(std::uint8_t source, unsigned value, std::int16_t count) {
  return {.code = BPF_JMP | BPF_JNE | BPF_K, .dst_reg = source, .off = count, .imm = static_cast<int>(value)};
}

bpf_insn set_verdict(bool allowed) {
  return {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = allowed ? 1 : 0};
}

Fd load_program(const std::vector<DeviceNumber>& denied) {
  constexpr bpf_insn leave{.code = BPF_JMP | BPF_EXIT};
  std::vector<bpf_insn> program{load_field(BPF_REG_2, offsetof(bpf_cgroup_dev_ctx, access_type)),
                                // The upper half is the kind of access, which makes no difference here.
                                {.code = BPF_ALU | BPF_AND | BPF_K, .dst_reg = BPF_REG_2, .imm = 0xffff},
                                load_field(BPF_REG_3, offsetof(bpf_cgroup_dev_ctx, major)),
                                load_field(BPF_REG_4, offsetof(bpf_cgroup_dev_ctx, minor))};
  for (const DeviceNumber& device : denied) {
    program.insert(
        program.end(),
        {skip_unless(BPF_REG_2, device.is_block ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR, 4),
         skip_unless(BPF_REG_3, device.major, 3), skip_unless(BPF_REG_4, device.minor, 2), set_verdict(false), leave});
  }
  program.insert(program.end(), {set_verdict(true), leave});
  bpf_attr attributes = blank_attributes();
  attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  attributes.insns = reinterpret_cast<std::uintptr_t>(program.data());
  attributes.insn_cnt = program.size();
  attributes.license = reinterpret_cast<std::uintptr_t>("");
  std::string_view("harrier_lease").copy(attributes.prog_name, sizeof attributes.prog_name - 1);
  Fd loaded(call_bpf(BPF_PROG_LOAD, attributes));
  if (!loaded) throw_errno("load a BPF device filter");
  return loaded;
}

unsigned filters_in_force(const Fd& cgroup) {
  bpf_attr attributes = blank_attributes();
  attributes.query.target_fd = cgroup.get();
  attributes.query.attach_type = BPF_CGROUP_DEVICE;
  attributes.query.query_flags = BPF_F_QUERY_EFFECTIVE;
  if (call_bpf(BPF_PROG_QUERY, attributes) != 0) throw_errno("list the BPF device filters");
  return attributes.query.prog_cnt;
}

}  // namespace

void deny_devices_v2(const fs::path& cgroup, const std::vector<DeviceNumber>& denied) {
  const Fd program = load_program(denied);
  const Fd folder = open_for_reading(cgroup);
  const unsigned inherited = filters_in_force(folder);
  bpf_attr attributes = blank_attributes();
  attributes.target_fd = folder.get();
  attributes.attach_bpf_fd = program.get();
  attributes.attach_type = BPF_CGROUP_DEVICE;
  attributes.attach_flags = BPF_F_ALLOW_MULTI;
  if (call_bpf(BPF_PROG_ATTACH, attributes) != 0) throw_errno("attach a BPF device filter to " + cgroup.string());
  // Slurm's filter gives way to one below it, which would open the devices of other allocations.
  if (filters_in_force(folder) > inherited) return;
  attributes.attach_flags = 0;
  call_bpf(BPF_PROG_DETACH, attributes);
  throw Error("a device filter on {} would replace the one that Harrier itself runs under", cgroup.string());
}

void deny_devices_v1(const fs::path& cgroup, const std::vector<DeviceNumber>& denied) {
  const auto rule = [](const DeviceNumber& device) {
    return fmt::format("{} {}:{}", device.is_block ? 'b' : 'c', device.major, device.minor);
  };
  // Under a list of what is allowed, as in a container, a denial only strikes out an entry that is exactly the same.
  const std::vector<std::string> allowed = split_list(read_attribute(cgroup / "devices.list"), "\n");
  for (const std::string& entry : allowed) {
    const std::vector<std::string> parts = split_list(entry, " :");
    if (parts.size() != 4 || parts[3] == "m" || (parts[1] != "*" && parts[2] != "*")) continue;
    for (const DeviceNumber& device : denied) {
      const std::vector<std::string> wanted = split_list(rule(device), " :");
      const auto matches = [&](std::size_t i) { return parts[i] == "*" || parts[i] == wanted[i]; };
      if (matches(0) && matches(1) && matches(2)) {
        throw Error("cgroup v1 can make no exception to the rule '{}' that Harrier itself runs under", entry);
      }
    }
  }
  for (const DeviceNumber& device : denied) write_control(cgroup / "devices.deny", rule(device) + " rwm");
}

}  // namespace harrier::executors
