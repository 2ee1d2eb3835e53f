#include "worker/log/transcript.hpp"

#include "worker/log/line_splitter.hpp"

namespace harrier::worker {
namespace {

class SplitTranscript final : public container::Transcript {
 public:
  SplitTranscript(const Masker* masker, const container::Say& say) : out_(masker, say), err_(masker, say) {}

  void add(bool is_err, std::string_view bytes) override { (is_err ? err_ : out_).add(bytes); }
  void finish() override {
    out_.finish();
    err_.finish();
  }

 private:
  LineSplitter out_;
  LineSplitter err_;
};

}  // namespace

std::unique_ptr<container::Transcript> make_transcript(const Masker* masker, const container::Say& say) {
  return std::make_unique<SplitTranscript>(masker, say);
}

}  // namespace harrier::worker
