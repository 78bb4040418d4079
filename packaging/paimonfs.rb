# A Homebrew formula that builds from source. docs/macos.md says how to install it.
class Paimonfs < Formula
  desc "Mount an Apache Paimon catalog as a folder"
  homepage "https://github.com/paimonfs/paimonfs"
  license "Apache-2.0"
  head "https://github.com/paimonfs/paimonfs.git", branch: "main"

  depends_on "go" => :build

  def install
    system "make", "install", "PREFIX=#{prefix}"
    rm_r [lib, sbin] if OS.mac? # the systemd unit and the helpers of mount(8)
  end

  def caveats
    <<~EOS
      Without macFUSE, a mount is read-only and goes through the system's NFS client.
      To write through a mount: brew install --cask macfuse
    EOS
  end

  test do
    (testpath/"warehouse").mkpath
    (testpath/"rows.csv").write "id,name\n1,Ada\n"
    system bin/"paimonfs", "create", "-w", "warehouse", "shop"
    system bin/"paimonfs", "create", "-w", "warehouse", "--from", "rows.csv", "shop.people"
    assert_equal "id,name\n1,Ada\n", shell_output("#{bin}/paimonfs cat -w warehouse shop/people/data.csv")
  end
end
