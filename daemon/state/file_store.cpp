#include "daemon/state/file_store.hpp"

#include <map>

namespace harrier::daemon {
namespace {

struct StoreSurvey {
  std::uint64_t bytes = 0;
  /// The first to go, with their sizes.
  std::multimap<fs::file_time_type, std::pair<std::string, std::uint64_t>> oldest;
};

StoreSurvey survey_store(const fs::path& store, const std::set<fs::path>& in_use, const std::stop_token& stop) {
  constexpr std::size_t most_listed = 10'000;
  StoreSurvey survey;
  for (const fs::path& folder : list_folder(store)) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry) && !stop.stop_requested();
         entry.increment(error)) {
      const std::uint64_t size = disk_usage(entry->path(), stop);
      survey.bytes += size;
      if (in_use.contains(entry->path())) continue;
      std::error_code gone;
      survey.oldest.emplace(entry->last_write_time(gone), std::pair(entry->path().string(), size));
      if (survey.oldest.size() > most_listed) survey.oldest.erase(std::prev(survey.oldest.end()));
    }
  }
  return survey;
}

}  // namespace

std::uint64_t trim_store(const fs::path& store, std::uint64_t limit, const std::set<fs::path>& in_use,
                         const std::stop_token& stop) {
  StoreSurvey survey = survey_store(store, in_use, stop);
  const std::uint64_t goal = survey.bytes <= limit ? limit : limit - limit / 10;
  while (survey.bytes > goal && !survey.oldest.empty() && !stop.stop_requested()) {
    for (auto file = survey.oldest.begin(); file != survey.oldest.end() && survey.bytes > goal; ++file) {
      remove_tree(file->second.first);
      survey.bytes -= file->second.second;
    }
    if (survey.bytes > goal) survey = survey_store(store, in_use, stop);
  }
  return survey.bytes;
}

}  // namespace harrier::daemon
